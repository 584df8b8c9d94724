"""Cutting and padding."""

from functools import partial

from onnx_conformance.cases.edge.notation import INF, NAN, f32, i32, i64, node_case, strings

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
FOUR = f32([1, 2, 3, 4])

_slice = partial(node_case, op="Slice", opset=13)
_pad = partial(node_case, op="Pad", opset=21)
_trilu = partial(node_case, op="Trilu", opset=14)

CASES = [
    _slice(
        "slice_backward_to_int64_max",
        "Backward, end is clamped to dim-1, so the largest end selects nothing.",
        inputs=[FOUR, i64([2]), i64([INT64_MAX]), i64([0]), i64([-1])],
        expected=[f32([])],
    ),
    _slice(
        "slice_backward_to_int32_max",
        "Backward, end is clamped to dim-1; the largest int32 is no marker for the front.",
        inputs=[FOUR, i32([-1]), i32([2**31 - 1]), i32([0]), i32([-2])],
        expected=[f32([])],
    ),
    _slice(
        "slice_backward_start_before_front",
        "Backward, start is clamped to [0, dim-1], so unlike in numpy the first element is taken.",
        inputs=[FOUR, i64([-9]), i64([INT64_MIN]), i64([0]), i64([-1])],
        expected=[f32([1])],
    ),
    _slice(
        "slice_extreme_steps",
        "A step longer than the axis takes the start alone, in either direction.",
        inputs=[
            f32([[1, 2], [3, 4]]),
            i64([0, INT64_MAX]),
            i64([INT64_MAX, INT64_MIN]),
            i64([0, -1]),
            i64([INT64_MAX, INT64_MIN]),
        ],
        expected=[f32([[2]])],
    ),
    node_case(
        "slice_1_unordered_axes",
        "starts and ends follow the order of axes, and an end past the dimension is the dimension.",
        "Slice",
        1,
        [f32([[1, 2, 3], [4, 5, 6]])],
        [f32([[2, 3]])],
        starts=[-2, 0],
        ends=[99, -1],
        axes=[1, 0],
    ),
    node_case(
        "split_18_last_much_smaller",
        "Only the last part is smaller: 10 into 4 is 3+3+3+1, not 3+3+2+2.",
        "Split",
        18,
        [i64(range(10))],
        [i64([0, 1, 2]), i64([3, 4, 5]), i64([6, 7, 8]), i64([9])],
        num_outputs=4,
    ),
    node_case(
        "split_11_empty_middle_part",
        "A length may be 0.",
        "Split",
        11,
        [FOUR],
        [f32([1]), f32([]), f32([2, 3, 4])],
        split=[1, 0, 3],
        axis=-1,
    ),
    _pad(
        "pad_crops_one_axis_and_pads_another",
        "Each entry of pads acts on its own end: negative ones remove, positive ones add.",
        inputs=[f32([[1, 2, 3], [4, 5, 6]]), i64([-1, 1, 1, -2]), f32(9)],
        expected=[f32([[9, 4], [9, 9]])],
    ),
    node_case(
        "pad_2_edge_with_crop",
        "Negative pads remove elements in every mode.",
        "Pad",
        2,
        [FOUR],
        [f32([3, 4, 4, 4])],
        pads=[-2, 2],
        mode="edge",
    ),
    _pad(
        "pad_wrap_longer_than_axis",
        "The data forms a torus, so a pad longer than the axis goes round again.",
        inputs=[f32([1, 2, 3]), i64([4, 5])],
        expected=[f32([3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2])],
        mode="wrap",
    ),
    _pad(
        "pad_reflect_unordered_axes",
        "pads follows the order of axes, and a reflection does not repeat the edge.",
        inputs=[f32([[1, 2, 3], [4, 5, 6]]), i64([2, 0, 0, 1]), None, i64([-1, 0])],
        expected=[f32([[3, 2, 1, 2, 3], [6, 5, 4, 5, 6], [3, 2, 1, 2, 3]])],
        mode="reflect",
    ),
    _pad(
        "pad_strings_default_is_empty",
        "Strings are padded with the empty string by default.",
        inputs=[strings(["a"]), i64([1, 1])],
        expected=[strings(["", "a", ""])],
    ),
    _pad(
        "pad_empty_input",
        "Padding a tensor with no elements gives the constant alone.",
        inputs=[i64([]), i64([1, 1]), i64(INT64_MAX)],
        expected=[i64([INT64_MAX, INT64_MAX])],
    ),
    node_case(
        "centercroppad_odd_differences",
        "An odd crop leans to the start, and an odd pad puts the extra element at the end.",
        "CenterCropPad",
        18,
        [f32([[1, 2, 3, 4, 5]]), i64([4, 2])],
        [f32([[0, 0], [2, 3], [0, 0], [0, 0]])],
    ),
    _trilu(
        "trilu_clears_nan_and_infinity",
        "Elements outside the triangle are set to zero, not multiplied by it.",
        inputs=[f32([[1, NAN, INF], [-INF, 2, NAN]])],
        expected=[f32([[1, 0, 0], [-INF, 2, 0]])],
        upper=0,
    ),
    _trilu(
        "trilu_diagonal_beyond_int32",
        "The upper part above a diagonal that lies past the matrix is empty.",
        inputs=[f32([[1, 2], [3, 4]]), i64(2**32)],
        expected=[f32([[0, 0], [0, 0]])],
    ),
]
