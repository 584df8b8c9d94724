"""`locate` on models that consist of onnxruntime's own operators."""

import numpy as np
import onnx
import pytest
import shipped
from commands import read_run, run_command
from minilm import minilm_inputs, minilm_path

pytestmark = pytest.mark.real_models

SENTENCES = minilm_inputs([40, 9])
# How each is made, its inputs, and an operator with an attribute that a faulty runtime ignores.
MODELS = {
    "session": (
        lambda path: shipped.saved_by_a_session(minilm_path(), path),
        SENTENCES,
        ("FusedMatMul", "alpha"),
    ),
    "float16": (
        lambda path: shipped.fused_minilm(path, in_float16=True),
        SENTENCES,
        None,
    ),
    "dynamic": (
        lambda path: shipped.saved_by_a_session(
            shipped.dynamically_quantized(shipped.fused_minilm(path), path), path
        ),
        SENTENCES,
        None,
    ),
    "static": (
        lambda path: shipped.statically_quantized(shipped.resnet(path), path),
        {"x": np.random.default_rng(0).standard_normal((1, 3, 64, 64), np.float32)},
        ("QLinearLeakyRelu", "alpha"),
    ),
    "decoder": (
        lambda path: shipped.decoder(path, accuracy_level=4),
        shipped.decoder_inputs(),
        ("GroupQueryAttention", "do_rotary"),
    ),
}


def failing_nodes(folder, backend, code):
    options = (f"--backend={backend}", "--inputs=inputs.npz", f"--output=out{code}")
    run_command(folder, "locate", "model.onnx", *options, code=code)
    nodes = read_run(folder / f"out{code}")["trace"]["nodes"]
    return {node["name"] for node in nodes if node["status"] != "pass"}


@pytest.mark.parametrize("name", MODELS)
def test_every_node_is_judged_and_only_a_planted_fault_is_named(tmp_path, name):
    make, inputs, fault = MODELS[name]
    nodes = onnx.load(make(tmp_path / "model.onnx")).graph.node
    np.savez(tmp_path / "inputs.npz", **inputs)
    assert failing_nodes(tmp_path, "onnxruntime", 0) == set()
    if fault:
        op, attribute = fault
        faulty = {node.name for node in nodes if node.op_type == op}
        assert failing_nodes(tmp_path, f"planted,op={op},ignores={attribute}", 1) == faulty
