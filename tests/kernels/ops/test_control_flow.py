import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref
from onnx.parser import parse_graph

from onnx_conformance.kernels.errors import InvalidInput

flags, axes = st.integers(0, 1), st.integers(-3, 2)
SUMS = parse_graph("""b (float[] sum, float[] x) => (float[] next, float[] seen) {
    next = Add(sum, x)
    seen = Neg(next)
}""")


def loop_body(signature, nodes):
    return parse_graph(f"b {signature} {{ more = Identity(go) {nodes} }}")


DOUBLING = loop_body(
    "(int64 i, bool go, float[] x) => (bool more, float[] twice, float[N] seen)",
    "twice = Concat <axis = 0> (x, x) seen = Identity(x)",
)


@given(axes, axes, flags, flags)
def test_scan_matches_onnxruntime(input_axis, output_axis, backward, prepending):
    x = normal(0, (2, 3, 4))
    assert_like_onnxruntime(
        "Scan",
        21,
        [x.sum(input_axis), x],
        outputs=2,
        body=SUMS,
        num_scan_inputs=1,
        scan_input_axes=[input_axis],
        scan_output_axes=[output_axis],
        scan_input_directions=[backward],
        scan_output_directions=[prepending],
    )


@given(st.lists(st.integers(0, 3), max_size=3), flags)
def test_scan_8_runs_each_row_for_its_own_length(lengths, backward):
    x = normal(0, (len(lengths), 3, 2))
    totals, trace = np.zeros_like(x[:, 0]), np.zeros_like(x)
    for row, length in enumerate(lengths):
        for step in range(length):
            totals[row] += x[row, length - 1 - step if backward else step]
            trace[row, step] = -totals[row]
    inputs = [np.array(lengths, np.int64), np.zeros_like(totals), x]
    actual = ref("Scan", 8, inputs, outputs=2, body=SUMS, num_scan_inputs=1, directions=[backward])
    assert_same(actual, [totals, trace])


def test_scan_outputs_of_no_iteration_have_the_shape_that_one_would_give():
    x = normal(0, 3)
    _, seen = ref("Loop", 21, [np.array(0), None, x], outputs=2, body=DOUBLING)
    assert_same(seen, np.empty((0, 3), np.float32))
    _, seen = ref(
        "Scan", 21, [x, seen], outputs=2, body=SUMS, num_scan_inputs=1, scan_output_axes=[1]
    )
    assert_same(seen, np.empty((3, 0), np.float32))


def test_a_loop_that_could_not_run_once_falls_back_on_its_declarations():
    signature = "(int64 i, bool go, float[] x) => (bool more, float[] x, float[N, 2] row)"
    body = loop_body(signature, "row = Gather(x, i)")
    _, rows = ref("Loop", 21, [np.array(0), None, normal(0, (0, 5, 2))], outputs=2, body=body)
    assert_same(rows, np.empty((0, 0, 2), np.float32))


@pytest.mark.parametrize(("declared", "expected"), [("", [0, 1]), ("[1]", [[0], [1]])])
def test_a_loop_given_only_a_trip_count_numbers_its_iterations(declared, expected):
    signature = f"(int64{declared} i, bool go) => (bool more, int64[] y)"
    assert (
        ref("Loop", 21, [np.array(2)], body=loop_body(signature, "y = Identity(i)")).tolist()
        == expected
    )


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("If", [np.ones(2, bool)], {"then_branch": SUMS, "else_branch": SUMS}, "one element"),
        ("If", [np.array(True)], {"then_branch": SUMS, "else_branch": DOUBLING}, "2 and 3 outputs"),
        ("Loop", [None, None, normal(0, 1)], {"body": DOUBLING}, "never ends"),
        (
            "Loop",
            [np.array(2), None, normal(0, 1)],
            {"body": DOUBLING},
            r"from float\[1\] to float\[2\]",
        ),
        ("Scan", [normal(0, 1), normal(0, 2)], {"body": SUMS, "num_scan_inputs": 2}, "one length"),
        ("Scan", [normal(0, 1)], {"body": SUMS, "num_scan_inputs": 2}, r"lie in \[1, 1\]"),
    ],
)
def test_invalid_input_is_refused(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 21, inputs, **attributes)
