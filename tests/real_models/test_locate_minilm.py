import importlib.util

import numpy as np
import onnx
import pytest
from commands import read_run, run_command
from minilm import minilm_inputs, minilm_path

pytestmark = pytest.mark.real_models


def locate(folder, backend, code, model=None):
    np.savez(folder / "inputs.npz", **minilm_inputs([24, 9]))
    options = (f"--backend={backend}", "--inputs=inputs.npz", "--output=out")
    run_command(folder, "locate", model or minilm_path(), *options, code=code)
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


@pytest.fixture(scope="module")
def in_float16(tmp_path_factory):
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    path = tmp_path_factory.mktemp("float16") / "model.onnx"
    model = convert_float_to_float16(onnx.load(minilm_path()))
    OnnxModel.graph_topological_sort(model.graph)
    onnx.save(model, path)
    return path


def test_in_float16_onnxruntime_raises_no_alarm(tmp_path, in_float16):
    assert locate(tmp_path, "onnxruntime", 0, in_float16) == set()


def test_in_float16_every_zeroed_product_is_found(tmp_path, in_float16):
    products = {node.name for node in onnx.load(in_float16).graph.node if node.op_type == "MatMul"}
    assert locate(tmp_path, "coarse,products=zero", 1, in_float16) == products
