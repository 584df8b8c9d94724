import json

import numpy as np
import onnx
import pytest
from backend_runs import X, results_of, text_case, write_cases

from onnx_conformance.cases.models.constants import with_constants
from onnx_conformance.cases.models.reference import run_reference

SHAPE = np.int64([1, 2])
SIGNATURE = "(float[2] x, int64[2] s) => (float[?,?] y)"
RESHAPE = f"{SIGNATURE} {{y = Reshape(x, s)}}"
BRANCH = "b () => (float[?,?] z) {z = Reshape(x, s)}"
FUNCTION = '<domain: "local", opset_import: ["": 18]> F (a, b) => (c) {c = Reshape(a, b)}'


def constants_of(case):
    """Their names, after checking that the model is valid and still means the same."""
    changed = with_constants(case)
    onnx.checker.check_model(changed.model)
    before, after = (
        run_reference(each.model, [data.inputs for data in each.data_sets])
        for each in (case, changed)
    )
    assert before == after
    return [tensor.name for tensor in changed.model.graph.initializer]


@pytest.mark.parametrize(
    "body",
    [
        "{y = Reshape(x, s)}",
        "{a = Abs(s) y = Reshape(x, a)}",
        "{n = Shape(x) m = Min(s, n) y = Reshape(x, m)}",
        "{c = Constant<value = bool {1}>()"
        f" y = If<then_branch = {BRANCH}, else_branch = {BRANCH}>(c)}}",
        f"{{y = local.F(x, s)}} {FUNCTION}",
    ],
    ids=["direct", "computed", "beside the data's shape", "in a subgraph", "in a function"],
)
def test_a_shape_becomes_a_constant_and_data_does_not(body):
    assert constants_of(text_case(f"{SIGNATURE} {body}", ([X, SHAPE], []))) == ["s"]


def test_indices_and_matrices_that_lead_to_a_shape_are_data():
    graph = "(float[2] x, int64[2] i, int64[1,2] m) => (float[?,?] y)"
    body = "{g = Gather(x, i) s = Squeeze(m) y = Reshape(g, s)}"
    assert constants_of(text_case(graph + body, ([X, SHAPE - 1, SHAPE[None]], []))) == []


@pytest.mark.parametrize(("ir", "inputs"), [(3, ["x", "s"]), (4, ["x"])])
def test_a_constant_is_listed_as_an_input_only_where_it_must_be(ir, inputs):
    case = text_case(RESHAPE, ([X, SHAPE], []), opset=8, ir=ir)
    assert constants_of(case) == ["s"]
    assert [info.name for info in with_constants(case).model.graph.input] == inputs


@pytest.mark.parametrize(("second", "constants"), [(SHAPE, ["s"]), (SHAPE[::-1], [])])
def test_data_sets_must_agree_on_a_constant(second, constants):
    assert constants_of(text_case(RESHAPE, ([X, SHAPE], []), ([-X, second], []))) == constants


def test_the_option_reaches_the_backend_the_rerun_command_and_the_report(tmp_path):
    (tmp_path / "compiler.py").write_text(
        "import onnx, types\n"
        "def prepare(model, device):\n"
        "    shape = onnx.numpy_helper.to_array(model.graph.initializer[0])\n"
        "    return types.SimpleNamespace(run=lambda xs: [x.reshape(shape) for x in xs])\n"
    )
    right, wrong = (text_case(RESHAPE, ([X, SHAPE], [y[None]])) for y in (X, -X))
    write_cases(tmp_path, right=right, wrong=wrong)
    results = results_of(tmp_path, ["compiler"], "--onnx-constants")["compiler"]
    assert (results["right"]["status"], results["wrong"]["status"]) == ("pass", "mismatch")
    assert "--onnx-constants" in results["wrong"]["rerun"]
    report = json.loads((tmp_path / "report/results.json").read_text())
    assert report["environment"]["constants"] == "on"
