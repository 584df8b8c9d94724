from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.schema import ML

seeds = st.integers(0, 2**16)
kernel_types = st.sampled_from(["LINEAR", "POLY", "RBF", "SIGMOID"])
transforms = st.sampled_from(["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])


@given(seeds, st.integers(2, 4), transforms, st.sampled_from([(3,), (5, 3)]))
def test_linear_models_match_onnxruntime(seed, count, post_transform, shape):
    x = [normal(seed, shape)]
    model = {
        "domain": ML,
        "coefficients": normal(seed + 1, 3 * count),
        "intercepts": normal(seed + 2, count),
        "post_transform": post_transform,
    }
    assert_like_onnxruntime("LinearRegressor", 1, x, targets=count, **model)
    labels = list("dcba"[:count])
    assert_like_onnxruntime(
        "LinearClassifier", 1, x, outputs=2, classlabels_strings=labels, **model
    )


def test_probit_is_the_normal_quantile():
    x = np.float64([[1e-30], [0.3], [0.999]])
    actual = ref("LinearRegressor", 1, [x], domain=ML, coefficients=[1], post_transform="PROBIT")
    assert_same(actual, np.float32([[NormalDist().inv_cdf(p)] for [p] in x]), rtol=1e-6)


@given(seeds, kernel_types, st.lists(st.integers(1, 3), min_size=2, max_size=5), st.booleans())
def test_svm_classifiers_match_onnxruntime(seed, kernel_type, sizes, with_probabilities):
    pairs = len(sizes) * (len(sizes) - 1) // 2
    assert_like_onnxruntime(
        "SVMClassifier",
        1,
        [normal(seed, (6, 3))],
        outputs=2,
        domain=ML,
        atol=1e-5,
        classlabels_ints=range(10, 10 + len(sizes)),
        kernel_type=kernel_type,
        kernel_params=[0.3, 0.5, 3],
        vectors_per_class=sizes,
        support_vectors=normal(seed + 1, 3 * sum(sizes)),
        coefficients=normal(seed + 2, (len(sizes) - 1) * sum(sizes)),
        rho=normal(seed + 3, pairs),
        prob_a=normal(seed + 4, pairs) if with_probabilities else None,
        prob_b=normal(seed + 5, pairs) if with_probabilities else None,
    )


@given(seeds, kernel_types, st.integers(0, 4), st.integers(0, 1))
def test_svm_regressors_match_onnxruntime(seed, kernel_type, n_supports, one_class):
    assert_like_onnxruntime(
        "SVMRegressor",
        1,
        [normal(seed, (6, 3))],
        domain=ML,
        atol=1e-5,
        kernel_type=kernel_type,
        kernel_params=[0.3, 0.5, 2],
        n_supports=n_supports,
        one_class=one_class,
        support_vectors=normal(seed + 1, 3 * n_supports) if n_supports else None,
        coefficients=normal(seed + 2, n_supports or 3),
        rho=[0.25],
    )


@pytest.mark.parametrize(
    ("op", "attributes", "rule"),
    [
        ("LinearRegressor", {"coefficients": [1, 2, 3]}, "coefficients must hold 1 x 2"),
        ("LinearRegressor", {"coefficients": [1, 2], "intercepts": [1, 2]}, "intercepts must"),
        ("LinearClassifier", {"coefficients": [1, 2]}, "exactly one of classlabels_ints"),
        ("SVMRegressor", {"n_supports": 2, "support_vectors": [1]}, "support_vectors must"),
        ("SVMClassifier", {"classlabels_ints": [0, 1], "prob_a": [1]}, "the same size"),
        ("SVMClassifier", {"classlabels_ints": [0, 1], "vectors_per_class": [1]}, "2 counts"),
    ],
)
def test_weights_that_do_not_fit_are_refused(op, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 1, [np.ones((1, 2))], domain=ML, outputs=1 + ("Classifier" in op), **attributes)
