import numpy as np
import onnx
import pytest
from nodes import normal
from verdicts import status_of

from onnx_conformance.cases.models.building import as_value
from onnx_conformance.cases.tolerance.reference_case import reference_case
from onnx_conformance.kernels.errors import Unsupported


def case_of(graph, *inputs):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> g {graph}')
    return reference_case(model, list(map(as_value, inputs)))


def test_a_graph_allows_the_rounding_of_its_nodes_and_no_more():
    x, w = normal(0, (8, 256)), normal(1, (256, 16)) / 16
    case = case_of(
        """(float[8, 256] x, float[256, 16] w) => (float[8, 16] y) <float k = {100}> {
            p = MatMul(x, w)  up = Add(p, k)  down = Sub(up, k)  y = Tanh(down)}""",
        x,
        w,
    )
    assert status_of(case, np.tanh(x @ w + 100 - 100)) == status_of(case, np.tanh(x @ w)) == "pass"
    assert status_of(case, np.tanh(x @ w * 1.01)) == "mismatch"


def test_a_graph_that_draws_numbers_has_no_reference_case():
    graph = "(float[2] x) => (float[2] y) {r = RandomNormalLike(x)  y = Add(r, x)}"
    with pytest.raises(Unsupported, match="random"):
        case_of(graph, normal(0, 2))
