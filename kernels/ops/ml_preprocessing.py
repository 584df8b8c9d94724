"""The numeric feature transformers of ai.onnx.ml."""

from collections.abc import Sequence

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.ml_rules import Floats, as_rows, excess_over, one_of
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.schema import ML


@kernel("ArrayFeatureExtractor", domain=ML, widen=False)
def array_feature_extractor(x: Array, indices: Array) -> Array:
    require(x.ndim >= 1, "X must have rank 1 or more")
    size = x.shape[-1]
    require(((indices >= 0) & (indices < size)).all(), f"an index is outside [0, {size - 1}]")
    checked_shape((*x.shape[:-1], indices.size))
    return np.atleast_2d(x)[..., indices.ravel()]


@kernel("Binarizer", domain=ML, widen=False)
def binarizer(x: Array, *, threshold: float) -> Array:
    return np.asarray(excess_over(x, threshold) > 0, x.dtype)


@kernel("FeatureVectorizer", domain=ML, widen=False)
def feature_vectorizer(*inputs: Array, inputdimensions: Sequence[int] | None = None) -> Array:
    blocks = [as_rows(x) for x in inputs]
    widths = [block.shape[1] for block in blocks]
    require(len({len(block) for block in blocks}) == 1, "the inputs must have equally many rows")
    require(
        inputdimensions is None or list(inputdimensions) == widths,
        f"inputdimensions must be the inputs' sizes, {widths}",
    )
    return np.concatenate(blocks, axis=1)


def _per_feature(values: Array, x: Array, name: str) -> Array:
    features = x.shape[-1] if x.ndim else 1
    require(len(values) in (1, features), f"{name} must hold 1 or {features} values")
    return values.reshape(()) if len(values) == 1 else values


@kernel("Imputer", domain=ML, widen=False)
def imputer(
    x: Array,
    *,
    replaced_value_float: float,
    replaced_value_int64: int,
    imputed_value_floats: Floats | None = None,
    imputed_value_int64s: Sequence[int] | None = None,
) -> Array:
    imputed = one_of(
        imputed_value_floats=imputed_value_floats, imputed_value_int64s=imputed_value_int64s
    )
    data_type = DataType.of(x)
    require(imputed.dtype.kind == x.dtype.kind, f"the imputed values must suit X's {data_type}")
    if data_type.is_float:
        missing = np.isnan(x) if np.isnan(replaced_value_float) else x == replaced_value_float
    else:
        require((imputed.astype(x.dtype) == imputed).all(), f"imputed values must fit {data_type}")
        missing = x == replaced_value_int64
    return np.where(missing, _per_feature(imputed.astype(x.dtype), x, "imputed_value"), x)


@kernel("Normalizer", domain=ML, norm=("MAX", "L1", "L2"))
def normalizer(x: Array, *, norm: str) -> Array:
    rows = as_rows(x).astype(np.float64)
    if norm == "MAX":
        scaled, divisor = rows, rows.max(axis=1, keepdims=True, initial=-np.inf)
    else:
        # Scaling by a power of two is exact, and keeps the sums of doubles in range.
        _, exponent = np.frexp(np.abs(rows).max(axis=1, keepdims=True, initial=0))
        scaled = np.ldexp(rows, -exponent)
        divisor = np.linalg.norm(scaled, 1 if norm == "L1" else 2, axis=1, keepdims=True)
    return np.where(divisor == 0, rows, scaled / divisor).reshape(x.shape)


@kernel("Scaler", domain=ML)
def scaler(x: Array, *, offset: Floats = (), scale: Floats = ()) -> Array:
    require(
        not (offset and scale) or len(offset) == len(scale),
        "scale and offset must have the same length",
    )
    shifted = x - _per_feature(np.array(offset or [0.0]), x, "offset")
    return np.asarray(shifted * _per_feature(np.array(scale or [1.0]), x, "scale"))
