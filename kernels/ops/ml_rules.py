"""What the operators of ai.onnx.ml share: rows, alternative attributes, look-ups and scores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops.activations import sigmoid
from onnx_conformance.kernels.ops.softmax import softmax

Floats: TypeAlias = Sequence[float]
Strings: TypeAlias = Sequence[str]


def as_rows(x: Array) -> Array:
    """One row for each example. A vector is a single example."""
    require(x.ndim in (1, 2), f"X must have shape [N, C] or [C], not {list(x.shape)}")
    return np.atleast_2d(x)


def one_of(**alternatives: Sequence[Any] | Array | None) -> Array:
    """The only one of these list attributes that is set, in the type that its name ends in."""
    given = {name: values for name, values in alternatives.items() if values is not None}
    if len(given) > 1:
        given = {name: values for name, values in given.items() if np.size(values)}
    require(len(given) == 1, f"exactly one of {', '.join(alternatives)} must be set")
    [(name, values)] = given.items()
    if isinstance(values, np.ndarray):
        require(values.ndim == 1, f"{name} must be 1-D, not of shape {list(values.shape)}")
        return values
    return np.array(values, object if "string" in name else np.int64 if "int" in name else "f4")


def as_matrix(values: Floats, rows: int, columns: int, name: str) -> Array:
    require(
        rows >= 0 and len(values) == rows * columns,
        f"{name} must hold {rows} x {columns} values, not {len(values)}",
    )
    return np.array(values, np.float64).reshape(rows, columns)


def positions_in(keys: Array, x: Array) -> Array:
    """Where each element last occurs in `keys`, or -1. NaN finds NaN."""
    require((keys.dtype == object) == (x.dtype == object), "the keys and X must be of one type")
    if keys.dtype == object or not keys.size:
        position = {key: index for index, key in enumerate(keys)}
        return np.array([position.get(item, -1) for item in x.flat], np.int64).reshape(x.shape)
    order = np.argsort(keys, kind="stable")
    nearest = order[np.searchsorted(keys[order], x, side="right") - 1]
    found = (keys[nearest] == x) | (np.isnan(keys[nearest]) & np.isnan(x))
    return np.where(found, nearest, -1)


def excess_over(x: Array, threshold: Array | float) -> Array:
    """A float with the sign of `x - threshold`, exact for infinities and any int64."""
    rounded = x.astype(np.float64, copy=False)
    lost: Array | float = 0.0
    if x.dtype == np.int64:
        low_bits = x & 0xFFFFFFFF
        lost = ((x - low_bits) - rounded) + low_bits
    return np.where(rounded == threshold, lost, rounded - threshold)


def _softmax_of_nonzero(scores: Array) -> Array:
    return np.where(scores == 0, 0.0, softmax(np.where(scores == 0, -np.inf, scores), axis=1))


def _probit(scores: Array) -> Array:
    from scipy.special import ndtri

    return np.asarray(ndtri(scores))


# In the order in which TreeEnsemble numbers them.
POST_TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "NONE": np.asarray,
    "SOFTMAX": partial(softmax, axis=1),
    "LOGISTIC": sigmoid,
    "SOFTMAX_ZERO": _softmax_of_nonzero,
    "PROBIT": _probit,
}


def classified(labels: Array, scores: Array, post_transform: str) -> tuple[Array, Array]:
    """The top class and the final scores. Scores that round to the same float are a tie."""
    return labels[scores.astype(np.float32).argmax(axis=1)], POST_TRANSFORMS[post_transform](scores)


def class_labels(**alternatives: Sequence[Any] | None) -> Array:
    labels = one_of(**alternatives)
    require(labels.size, "there must be at least one class label")
    return labels
