"""Reductions, running totals and ranking: exact integers, empty sets, infinities and ties."""

import math

from onnx_conformance.cases.edge.notation import (
    EXACT,
    INF,
    NAN,
    booleans,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    node_case,
    u8,
    u64,
)

BIG = 2**53 + 1
LOWEST, HIGHEST = -(2**63), 2**63 - 1

_ABOVE_2P53 = {
    "ReduceSum": ([BIG, 2, 4], BIG + 6),
    "ReduceProd": ([2**31 + 1, -(2**27) - 1], -(2**58 + 2**31 + 2**27 + 1)),
    "ReduceMean": ([BIG - 2, BIG + 2], BIG),
    "ReduceMax": ([BIG - 1, BIG], BIG),
    "ReduceMin": ([BIG + 3, BIG + 2], BIG + 2),
    "ReduceL1": ([-BIG, 2], BIG + 2),
    "ReduceSumSquare": ([2**27 + 1, -2], 2**54 + 2**28 + 5),
}
_OF_NOTHING = [
    ("ReduceSum", f32, 0),
    ("ReduceProd", i64, 1),
    ("ReduceL1", i32, 0),
    ("ReduceL2", f32, 0),
    ("ReduceSumSquare", f64, 0),
    ("ReduceLogSum", f32, -INF),
    ("ReduceLogSumExp", f32, -INF),
    ("ReduceMax", f16, -INF),
    ("ReduceMax", i8, -128),
    ("ReduceMax", i64, LOWEST),
    ("ReduceMin", f64, INF),
    ("ReduceMin", u8, 255),
    ("ReduceMin", booleans, True),
]
_WITHOUT_REDUCING = {
    "ReduceSum": ([-3, 2], [-3, 2]),
    "ReduceL1": ([-3, 2], [3, 2]),
    "ReduceL2": ([-3, 2], [3, 2]),
    "ReduceSumSquare": ([-3, 2], [9, 4]),
    "ReduceLogSum": ([1, 8], [0, math.log(8)]),
    "ReduceLogSumExp": ([-3, 2], [-3, 2]),
}

CASES = [
    *(
        node_case(
            f"{op.lower()}_int64_is_exact",
            "An integer result that fits its type is exact, also where a double is not.",
            op,
            18,
            [i64(values)],
            [i64([result])],
        )
        for op, (values, result) in _ABOVE_2P53.items()
    ),
    *(
        node_case(
            f"{op.lower()}_of_nothing_{typed(0).dtype}",
            f"The reduction of an empty set is {result}.",
            op,
            20,
            [typed([[], []]), i64([1])],
            [typed([result, result])],
            keepdims=0,
        )
        for op, typed, result in _OF_NOTHING
    ),
    *(
        node_case(
            f"{op.lower()}_noop_keeps_other_steps",
            "With empty axes and noop_with_empty_axes, only the reduction step is skipped.",
            op,
            18,
            [f32(values), i64([])],
            [f32(result)],
            noop_with_empty_axes=1,
        )
        for op, (values, result) in _WITHOUT_REDUCING.items()
    ),
    node_case(
        "reducesumsquare_rank_zero",
        "A scalar is a valid input, and is still squared.",
        "ReduceSumSquare",
        18,
        [f32(-3)],
        [f32(9)],
    ),
    node_case(
        "reducemax_uint64_top_bit",
        "Unsigned values above 2**63 are large, not negative.",
        "ReduceMax",
        18,
        [u64([5, 2**64 - 3, 2**63])],
        [u64([2**64 - 3])],
    ),
    node_case(
        "reducemax_only_minus_infinity",
        "The maximum is one of the elements, even if none is finite.",
        "ReduceMax",
        18,
        [f32([[-INF, -INF], [-INF, -2]]), i64([1])],
        [f32([[-INF], [-2]])],
    ),
    node_case(
        "reducelogsumexp_infinite_and_large",
        "exp(-inf) adds nothing, exp(inf) absorbs all else, and a large result is representable.",
        "ReduceLogSumExp",
        18,
        [f32([[-INF, -INF], [4, -INF], [INF, 1], [200, 200], [-200, -200]]), i64([-1])],
        [f32([-INF, 4, INF, 200 + math.log(2), math.log(2) - 200])],
        keepdims=0,
    ),
    node_case(
        "cumsum_exclusive_reverse_int64",
        "Each element is the exact sum of those after it.",
        "CumSum",
        14,
        [i64([[9, 2, BIG]]), i32(-1)],
        [i64([[BIG + 2, BIG, 0]])],
        exclusive=1,
        reverse=1,
    ),
    node_case(
        "cumsum_exclusive_before_infinity",
        "An exclusive sum never sees its own element, so it cannot be had by subtracting it.",
        "CumSum",
        14,
        [f32([1, INF, 2]), i64(0)],
        [f32([0, 1, INF])],
        exclusive=1,
    ),
    node_case(
        "cumprod_exclusive_before_zero",
        "An exclusive product never sees its own element, so it cannot be had by dividing.",
        "CumProd",
        26,
        [f32([3, 0, 2]), i64(0)],
        [f32([1, 3, 0])],
        exclusive=1,
    ),
    node_case(
        "logcumsumexp_each_prefix_stands_alone",
        "A later huge, infinite or NaN element leaves the earlier prefixes as they were.",
        "LogCumSumExp",
        29,
        [f32([-INF, -500, -500, 500, INF, INF, NAN, 0])],
        [f32([-INF, -500, math.log(2) - 500, 500, INF, INF, NAN, NAN])],
    ),
    *(
        node_case(
            f"{op.lower()}_last_of_int64_ties",
            "Integers that share a double still differ, and the last of equal ones is chosen.",
            op,
            13,
            [sign * i64([BIG, BIG - 1, BIG, BIG - 1])],
            [i64([2])],
            select_last_index=1,
        )
        for op, sign in (("ArgMax", 1), ("ArgMin", -1))
    ),
    *(
        node_case(
            f"topk_{name}_ties_keep_order",
            "Equal values come lower index first, at the ends of the type's range too.",
            "TopK",
            11,
            [x, i64([3])],
            [x[indices], i64(indices)],
            tolerance=EXACT,
            largest=largest,
        )
        for name, x, largest, indices in (
            ("largest_int64", i64([LOWEST, 0, HIGHEST, 0, HIGHEST]), 1, [2, 4, 1]),
            ("smallest_int64", i64([HIGHEST, LOWEST, 7, LOWEST, 7]), 0, [1, 3, 2]),
            ("largest_uint8", u8([0, 255, 0, 255]), 1, [1, 3, 0]),
            ("signed_zeros", f32([-INF, -0.0, 0.0, -0.0, 0.0]), 1, [1, 2, 3]),
        )
    ),
]
