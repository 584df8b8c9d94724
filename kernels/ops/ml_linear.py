"""Linear models and support vector machines.

The spec does not lay out the SVMs' attributes. They are read as LIBSVM's, as exporters write them.
"""

from collections.abc import Sequence

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.activations import sigmoid
from onnx_conformance.kernels.ops.ml_rules import (
    POST_TRANSFORMS,
    Floats,
    Strings,
    as_matrix,
    as_rows,
    class_labels,
    classified,
)
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG
from onnx_conformance.kernels.schema import ML

KERNEL_TYPES = ("LINEAR", "POLY", "RBF", "SIGMOID")


def _affine(x: Array, coefficients: Floats, intercepts: Floats, count: int) -> Array:
    rows = as_rows(x)
    checked_shape((len(rows), count))
    scores = rows @ as_matrix(coefficients, count, rows.shape[1], "coefficients").T
    return np.asarray(scores + (as_matrix(intercepts, 1, count, "intercepts") if intercepts else 0))


@kernel("LinearRegressor", domain=ML, post_transform=POST_TRANSFORMS)
def linear_regressor(
    x: Array,
    *,
    post_transform: str,
    targets: int,
    coefficients: Floats = (),
    intercepts: Floats = (),
) -> Array:
    return POST_TRANSFORMS[post_transform](_affine(x, coefficients, intercepts, targets))


@kernel("LinearClassifier", domain=ML, multi_class=FLAG, post_transform=POST_TRANSFORMS)
def linear_classifier(
    x: Array,
    *,
    coefficients: Floats,
    post_transform: str,
    classlabels_ints: Sequence[int] | None = None,
    classlabels_strings: Strings | None = None,
    intercepts: Floats = (),
) -> tuple[Array, Array]:
    """`multi_class` tells how the model was trained; `post_transform` alone shapes the scores."""
    labels = class_labels(
        classlabels_ints=classlabels_ints, classlabels_strings=classlabels_strings
    )
    if len(labels) == 2 and len(coefficients) == as_rows(x).shape[1]:
        margin = _affine(x, coefficients, intercepts, 1)
        return classified(labels, np.hstack([-margin, margin]), post_transform)
    return classified(labels, _affine(x, coefficients, intercepts, len(labels)), post_transform)


def similarities(
    x: Array, support_vectors: Floats, count: int, kernel_type: str, kernel_params: Floats
) -> Array:
    """The kernel function of each example and each support vector."""
    rows = as_rows(x)
    checked_shape((len(rows), count))
    vectors = as_matrix(support_vectors, count, rows.shape[1], "support_vectors")
    require(len(kernel_params) in (0, 3), "kernel_params must hold gamma, coef0 and degree")
    gamma, coef0, degree = kernel_params or (0.0, 0.0, 0.0)
    if kernel_type == "RBF":
        from scipy.spatial.distance import cdist

        return np.asarray(np.exp(-gamma * cdist(rows, vectors, "sqeuclidean")))
    products: Array = rows @ vectors.T
    if kernel_type == "POLY":
        return np.asarray((gamma * products + coef0) ** degree)
    return np.tanh(gamma * products + coef0) if kernel_type == "SIGMOID" else products


@kernel(
    "SVMRegressor",
    domain=ML,
    kernel_type=KERNEL_TYPES,
    one_class=FLAG,
    post_transform=POST_TRANSFORMS,
)
def svm_regressor(
    x: Array,
    *,
    kernel_type: str,
    n_supports: int,
    one_class: int,
    post_transform: str,
    coefficients: Floats = (),
    kernel_params: Floats = (),
    rho: Floats = (),
    support_vectors: Floats = (),
) -> Array:
    """Without support vectors, the coefficients weigh the features themselves."""
    if n_supports:
        x = similarities(x, support_vectors, n_supports, kernel_type, kernel_params)
    scores = _affine(x, coefficients, (), 1) + as_matrix(rho or [0.0], 1, 1, "rho")
    return POST_TRANSFORMS[post_transform](np.where(scores > 0, 1.0, -1.0) if one_class else scores)


def _pairwise_margins(similar: Array, coefficients: Floats, sizes: Sequence[int]) -> Array:
    """For each pair of classes (0, 1), (0, 2), ..., a margin that is positive for the first."""
    weights = as_matrix(coefficients, len(sizes) - 1, sum(sizes), "coefficients")
    bounds = np.cumsum(sizes)[:-1]
    by_class = zip(np.split(similar, bounds, 1), np.split(weights, bounds, 1), strict=True)
    # [example, class, rival], where the rivals leave out the class itself.
    shares = np.stack([own @ against.T for own, against in by_class], axis=1)
    first, second = np.triu_indices(len(sizes), 1)
    return np.asarray(shares[:, first, second - 1] + shares[:, second, first])


def _coupled_probabilities(pairwise: Array, classes: int) -> Array:
    """The second method of Wu, Lin and Weng (2004), stopped where LIBSVM stops it."""
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(pairwise), classes, classes))
    beats[:, first, second] = np.clip(pairwise, 1e-7, 1 - 1e-7)
    beats[:, second, first] = 1 - beats[:, first, second]
    quadratic = -beats * beats.transpose(0, 2, 1)
    quadratic[:, range(classes), range(classes)] = (beats**2).sum(axis=1)
    estimate = np.full((len(pairwise), classes), 1 / classes)

    def residual() -> Array:
        gradient = np.einsum("nij,nj->ni", quadratic, estimate)
        return np.asarray(gradient - (gradient * estimate).sum(axis=1, keepdims=True))

    for _ in range(max(100, classes)):
        unsettled = np.abs(residual()).max(axis=1) >= 0.005 / classes
        if not unsettled.any():
            break
        for index in range(classes):
            estimate[:, index] -= unsettled * residual()[:, index] / quadratic[:, index, index]
            estimate /= estimate.sum(axis=1, keepdims=True)
    return np.where(np.isnan(pairwise).any(axis=1, keepdims=True), np.nan, estimate)


@kernel("SVMClassifier", domain=ML, kernel_type=KERNEL_TYPES, post_transform=POST_TRANSFORMS)
def svm_classifier(
    x: Array,
    *,
    kernel_type: str,
    post_transform: str,
    classlabels_ints: Sequence[int] | None = None,
    classlabels_strings: Strings | None = None,
    coefficients: Floats = (),
    kernel_params: Floats = (),
    prob_a: Floats = (),
    prob_b: Floats = (),
    rho: Floats = (),
    support_vectors: Floats = (),
    vectors_per_class: Sequence[int] = (),
) -> tuple[Array, Array]:
    """Each pair of classes votes. Without support vectors it is a linear classifier."""
    labels = class_labels(
        classlabels_ints=classlabels_ints, classlabels_strings=classlabels_strings
    )
    classes, vectors = len(labels), sum(vectors_per_class)
    require(len(prob_a) == len(prob_b), "prob_a and prob_b must have the same size")
    require(min(vectors_per_class, default=0) >= 0, "vectors_per_class cannot be negative")
    if not vectors:
        intercepts = tuple(rho) * classes if len(rho) == 1 else rho
        return classified(labels, _affine(x, coefficients, intercepts, classes), post_transform)
    require(len(vectors_per_class) == classes, f"vectors_per_class must hold {classes} counts")
    pairs = classes * (classes - 1) // 2
    offsets = as_matrix(rho, 1, pairs, "rho")
    similar = similarities(x, support_vectors, vectors, kernel_type, kernel_params)
    checked_shape((len(similar), classes, classes))
    scores = _pairwise_margins(similar, coefficients, vectors_per_class) + offsets
    winners = np.where(scores > 0, *np.triu_indices(classes, 1))
    votes = np.zeros((len(scores), classes), np.int64)
    np.add.at(votes, (np.arange(len(scores))[:, None], winners), 1)
    if prob_a:
        pairwise = sigmoid(-(scores * as_matrix(prob_a, 1, pairs, "prob_a") + np.array(prob_b)))
        scores = _coupled_probabilities(pairwise, classes)
    elif classes == 2:
        scores = np.hstack([-scores, scores])
    return labels[votes.argmax(axis=1)], POST_TRANSFORMS[post_transform](scores)
