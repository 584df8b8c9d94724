"""Einsum: exact integers, and the output of an equation without an arrow."""

from functools import partial

from onnx_conformance.cases.edge.families.linear_algebra import EXACT_INTEGERS, ROOT, SQUARE
from onnx_conformance.cases.edge.notation import f32, i64, node_case

_einsum = partial(node_case, op="Einsum", opset=12)

CASES = [
    _einsum(
        "einsum_int64_is_exact",
        EXACT_INTEGERS,
        inputs=[i64([ROOT, 1]), i64([ROOT, 2])],
        expected=[i64(SQUARE + 2)],
        equation="i,i",
    ),
    _einsum(
        "einsum_implicit_output_in_ascii_order",
        "Without an arrow the output's labels are sorted, capitals first.",
        inputs=[f32([1, 2, 3]), f32([1, 10])],
        expected=[f32([[1, 2, 3], [10, 20, 30]])],
        equation="a,B",
    ),
    _einsum(
        "einsum_diagonal_before_ellipsis",
        "Without an arrow the ellipsis comes first, and a repeated label is summed.",
        inputs=[f32([[[1, 2], [3, 4]], [[5, 6], [7, 8]]])],
        expected=[f32([8, 10])],
        equation="ii...",
    ),
]
