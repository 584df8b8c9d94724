"""Choosing elements by index or by value."""

from onnx_conformance.cases.edge.notation import NAN, booleans, f32, i32, i64, node_case, strings

BIG = 2**53
GRID = f32([[1, 2, 3], [4, 5, 6], [7, 8, 9]])


CASES = [
    node_case(
        "gather_negative_scalar_index",
        "A scalar index removes the axis, and a negative one counts from its end.",
        "Gather-13",
        [GRID, i32(-3)],
        [f32([1, 4, 7])],
        axis=-1,
    ),
    node_case(
        "gather_no_indices",
        "The shape of indices takes the place of the axis, even when it is empty.",
        "Gather-13",
        [GRID, i64([[], []])],
        [f32([]).reshape(3, 2, 0)],
        axis=1,
    ),
    node_case(
        "gatherelements_narrow_and_long_indices",
        "indices may be narrower than data, and longer on the axis; -1 is the last of data.",
        "GatherElements-13",
        [GRID, i64([[-1, 0], [1, -3], [0, 2], [-2, -2]])],
        [f32([[7, 2], [4, 2], [1, 8], [4, 5]])],
    ),
    node_case(
        "gathernd_two_batch_dims",
        "Each tuple indexes its own batch, and a negative entry counts from the end of its axis.",
        "GatherND-13",
        [i32(range(12)).reshape(2, 2, 3), i64([[[-1], [0]], [[-3], [-2]]])],
        [i32([[2, 3], [6, 10]])],
        batch_dims=2,
    ),
    node_case(
        "gathernd_several_tuples_per_batch",
        "The output has the shape indices.shape[:-1] + data.shape[b+k:].",
        "GatherND-13",
        [i32(range(12)).reshape(2, 3, 2), i64([[[-1], [0]], [[1], [-3]]])],
        [i32([[[4, 5], [0, 1]], [[8, 9], [6, 7]]])],
        batch_dims=1,
    ),
    node_case(
        "compress_short_condition",
        "Slices beyond the end of the condition are discarded.",
        "Compress-11",
        [GRID, booleans([0, 1])],
        [f32([[2], [5], [8]])],
        axis=-1,
    ),
    node_case(
        "nonzero_scalar",
        "For a scalar the output has the shape (0, N), unlike in numpy.",
        "NonZero-13",
        [f32(5)],
        [i64([]).reshape(0, 1)],
    ),
    node_case(
        "nonzero_negative_zero_and_nan",
        "As in numpy, -0 is zero and NaN is not.",
        "NonZero-13",
        [f32([-0.0, NAN, 0, -1])],
        [i64([[1, 3]])],
    ),
    node_case(
        "onehot_indices_out_of_range",
        "Indices in [-depth, -1] count from the end, and those further out give only off values.",
        "OneHot-11",
        [i64([-3, -4, 3, 2**32 + 1]), i64(3), f32([5, 7])],
        [f32([[7, 5, 5], [5, 5, 5], [5, 5, 5], [5, 5, 5]])],
    ),
    node_case(
        "onehot_fractional_depth_and_indices",
        "depth and indices of a float type are cast to int64 before use.",
        "OneHot-11",
        [f32([1.25, 0.25]), f32(2.25), f32([0, 1])],
        [f32([[0, 1], [1, 0]])],
        axis=0,
    ),
    node_case(
        "unique_unsorted_rows",
        "With sorted=0, all four outputs follow the order of first occurrence.",
        "Unique-11",
        [f32([[5, 1], [2, 9], [5, 1], [3, 0], [2, 9], [5, 1]])],
        [f32([[5, 1], [2, 9], [3, 0]]), i64([0, 1, 3]), i64([0, 1, 0, 2, 1, 0]), i64([3, 2, 1])],
        axis=-2,
        sorted=0,
    ),
    node_case(
        "unique_int64_above_2p53",
        "Integers that one double would stand for are still distinct.",
        "Unique-11",
        [i64([BIG + 1, BIG, BIG + 1])],
        [i64([BIG, BIG + 1]), i64([1, 0]), i64([1, 0, 1]), i64([1, 2])],
    ),
    node_case(
        "unique_strings_only_counts",
        "The input is flattened and sorted, whichever optional outputs are asked for.",
        "Unique-11",
        [strings([["b", "ab"], ["b", "a"]])],
        [strings(["a", "ab", "b"]), None, None, i64([1, 1, 2])],
    ),
    node_case(
        "reversesequence_length_zero",
        "Elements past a row's length are copied, so a length of 0 copies the row.",
        "ReverseSequence-10",
        [GRID, i64([0, 2, 3])],
        [f32([[1, 2, 3], [5, 4, 6], [9, 8, 7]])],
        batch_axis=0,
        time_axis=1,
    ),
    node_case(
        "tensorscatter_circular_past_capacity",
        "In circular mode the position, not the batch index, is taken modulo the cache's length.",
        "TensorScatter-24",
        [f32([[1, 2], [3, 4], [5, 6]]), f32([[7], [8], [9]]), i64([5, 2, 1])],
        [f32([[1, 7], [8, 4], [5, 9]])],
        axis=1,
        mode="circular",
    ),
]
