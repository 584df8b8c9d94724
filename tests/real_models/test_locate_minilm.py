import importlib.util

import numpy as np
import onnx
import pytest
from commands import read_run, run_command
from minilm import minilm_inputs, minilm_path

pytestmark = pytest.mark.real_models


def locate(folder, backend, code):
    np.savez(folder / "inputs.npz", **minilm_inputs([24, 9]))
    options = (f"--backend={backend}", "--inputs=inputs.npz", "--output=out")
    run_command(folder, "locate", minilm_path(), *options, code=code)
    return {
        node["name"]
        for node in read_run(folder / "out")["trace"]["nodes"]
        if node["status"] != "pass"
    }


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_an_untouched_runtime_raises_no_alarm(tmp_path, backend):
    if backend == "openvino" and not importlib.util.find_spec("openvino"):
        pytest.skip("it needs the extra openvino")
    assert locate(tmp_path, backend, code=0) == set()


def test_a_planted_fault_yields_exactly_its_nodes(tmp_path):
    faulty = {node.name for node in onnx.load(minilm_path()).graph.node if node.op_type == "Erf"}
    assert locate(tmp_path, "planted,op=Erf,becomes=Tanh", code=1) == faulty
