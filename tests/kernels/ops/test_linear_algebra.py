from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, mutually_broadcastable_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

seeds = st.integers(0, 2**16)
factors = st.sampled_from([0.0, 1.0, -3.0, 0.5, -0.375, 2.0**-100, 2.0**70])


@given(mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_dims=2), seeds)
def test_matmul_behaves_like_numpy(shapes, seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.integers(-9, 9, shape) << seed % 32 for shape in shapes.input_shapes)
    for dtype in np.float64, np.int32, np.uint64:
        inputs = [a.astype(dtype), b.astype(dtype)]
        assert_same(ref("MatMul", 13, inputs), np.asarray(np.matmul(*inputs)))


@given(st.sampled_from([(), (1,), (4,), (2, 1), (2, 4)]), st.sampled_from([7, 11, 13]), seeds)
def test_gemm_matches_onnxruntime(c_shape, opset, seed):
    trans_a, trans_b = seed % 2, seed // 2 % 2
    a, b = normal(seed, (3, 2) if trans_a else (2, 3)), normal(1, (4, 3) if trans_b else (3, 4))
    inputs = [a, b, normal(2, c_shape)]
    attributes = {"alpha": 0.3, "beta": -2.0, "transA": trans_a, "transB": trans_b}
    assert_like_onnxruntime("Gemm", opset, inputs, **attributes)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64])
@given(st.data(), factors, factors)
def test_integer_gemm_is_exact_until_it_truncates(dtype, data, alpha, beta):
    a, b, c = (data.draw(arrays(dtype, shape)) for shape in [2, (2, 1), ()])
    product = int(a[0]) * int(b[0, 0]) + int(a[1]) * int(b[1, 0])
    exact = int(Fraction(alpha) * product + Fraction(beta) * int(c))
    actual = ref("Gemm", 29, [a, b, c], alpha=alpha, beta=beta)
    assert_same(actual, np.uint64([exact % 2**64]).astype(dtype))


def test_grouped_matmul_follows_the_loop_of_the_spec():
    x, weights, bias = (normal(0, shape, np.float64) for shape in [(3, 2), (4, 5, 2), (4, 5)])
    groups = np.int32([[3, 3], [0, 1], [1, 3]])
    expected = np.array([[x[m] @ weights[g].T + bias[g] for g in groups[m]] for m in range(3)])
    actual = ref("GroupedMatMul", 29, [x, weights, groups, bias], transB=1)
    assert_same(actual, expected, atol=1e-14)


def test_det_matches_mpmath():
    x = normal(0, (3, 5, 5), np.float64)
    expected = np.float64([mpmath.det(mpmath.matrix(each.tolist())) for each in x])
    assert_same(ref("Det", 22, [x]), expected, rtol=1e-13)
    assert_same(ref("Det", 22, [normal(0, (2, 0, 0))]), np.float32([1, 1]))


@pytest.mark.parametrize(
    ("op", "opset", "shapes", "rule"),
    [
        ("MatMul", 13, [(), (1,)], "rank 1 or more"),
        ("MatMul", 13, [(2, 3), (2, 3)], "inner dimensions"),
        ("MatMul", 13, [(2, 1, 1), (3, 1, 1)], "do not broadcast"),
        ("MatMul", 13, [(2**16, 0), (0, 2**16)], "past the limit"),
        ("Gemm", 13, [(1, 2, 2), (2, 2)], "A must have rank 2"),
        ("Gemm", 29, [(2, 2), (2,)], "B must have rank 2"),
        ("Gemm", 13, [(1, 2), (2, 2), (2, 2)], "does not broadcast"),
        ("Gemm", 6, [(2, 2), (2, 2), (2,)], "without broadcast"),
        ("Det", 22, [(2, 3)], "square matrices"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(op, opset, shapes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, opset, [normal(0, shape) for shape in shapes])


@pytest.mark.parametrize("group", [-1, 2])
def test_a_missing_group_is_refused(group):
    with pytest.raises(InvalidInput, match=f"group index {group} is outside"):
        ref("GroupedMatMul", 29, [normal(0, (1, 1)), normal(0, (2, 1, 1)), np.array([[group]])])
