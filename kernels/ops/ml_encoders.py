"""The operators of ai.onnx.ml that look up categories, or convert between maps and tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, checked_shape, require
from onnx_conformance.kernels.ops.ml_rules import Floats, Strings, as_rows, one_of, positions_in
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, scalar
from onnx_conformance.kernels.schema import ML
from onnx_conformance.kernels.values import MapValue, SequenceValue, sequence_of


def _translate(x: Array, keys: Array, values: Array, default: Any) -> Array:
    require(len(keys) == len(values), f"{len(keys)} keys do not pair with {len(values)} values")
    # The default goes last, where the position -1 finds it.
    table = np.concatenate([values, np.array([default], values.dtype)])
    return table[positions_in(keys, x.ravel())].reshape(x.shape)


@kernel("CategoryMapper", domain=ML)
def category_mapper(
    x: Array,
    *,
    default_int64: int,
    default_string: str,
    cats_int64s: Sequence[int] = (),
    cats_strings: Strings = (),
) -> Array:
    numbers, strings = np.array(cats_int64s, np.int64), np.array(cats_strings, object)
    if x.dtype == object:
        return _translate(x, strings, numbers, default_int64)
    return _translate(x, numbers, strings, default_string)


@kernel("LabelEncoder", domain=ML, until=1)
def label_encoder_by_position(
    x: Array, *, default_int64: int, default_string: str, classes_strings: Strings = ()
) -> Array:
    return category_mapper(
        x,
        default_int64=default_int64,
        default_string=default_string,
        cats_int64s=range(len(classes_strings)),
        cats_strings=classes_strings,
    )


@kernel("LabelEncoder", domain=ML, since=2, widen=False)
def label_encoder(
    x: Array,
    *,
    version: int,
    default_float: float,
    default_int64: int,
    default_string: str,
    default_tensor: Array | None = None,
    keys_floats: Floats | None = None,
    keys_int64s: Sequence[int] | None = None,
    keys_strings: Strings | None = None,
    keys_tensor: Array | None = None,
    values_floats: Floats | None = None,
    values_int64s: Sequence[int] | None = None,
    values_strings: Strings | None = None,
    values_tensor: Array | None = None,
) -> Array:
    keys = one_of(
        keys_floats=keys_floats,
        keys_int64s=keys_int64s,
        keys_strings=keys_strings,
        keys_tensor=keys_tensor,
    )
    values = one_of(
        values_floats=values_floats,
        values_int64s=values_int64s,
        values_strings=values_strings,
        values_tensor=values_tensor,
    )
    require(keys.dtype == x.dtype, f"the keys are {DataType.of(keys)}, but X is {DataType.of(x)}")
    value_type = DataType.of(values)
    default: Any = default_float if value_type.is_float else default_string
    if default_tensor is not None:
        require(default_tensor.dtype == values.dtype, f"default_tensor must be {value_type}")
        default = scalar(default_tensor, "default_tensor")
    elif value_type.is_integer:
        low, high = value_type.integer_range
        require(low <= default_int64 <= high, f"default_int64 must fit {value_type}")
        default = default_int64
    if version < 4 and x.dtype == np.float32:  # "bit-wise comparison is used"
        x, keys = x.view(np.int32), keys.view(np.int32)
    return _translate(x, keys, values, default)


def _fits_int64(x: Array) -> Array:
    return (x >= -(2.0**63)) & (x < 2.0**63)


@kernel("OneHotEncoder", domain=ML, zeros=FLAG)
def one_hot_encoder(
    x: Array,
    *,
    zeros: int,
    cats_int64s: Sequence[int] | None = None,
    cats_strings: Strings | None = None,
) -> Array:
    categories = one_of(cats_int64s=cats_int64s, cats_strings=cats_strings)
    checked_shape((*x.shape, len(categories)))
    if x.dtype.kind == "f":
        positions = np.where(_fits_int64(x), positions_in(categories, x.astype(np.int64)), -1)
    else:
        positions = positions_in(categories, x)
    require(zeros or (positions >= 0).all(), "with zeros=0, every element must be a category")
    return np.asarray(positions[..., None] == np.arange(len(categories)), np.float32)


def _spread(values: Array, positions: Array, length: int) -> Array:
    """`values` at their positions, among zeros or empty strings."""
    result = np.full(checked_shape([length]), "" if values.dtype == object else 0, values.dtype)
    result[positions] = values
    return result


def _cast_values(values: Array, cast_to: str) -> Array:
    if cast_to == "TO_STRING":
        return np.array([str(value) for value in values], object)
    if cast_to == "TO_INT64" and values.dtype != object:
        require(_fits_int64(values).all(), "every value must fit int64")
    try:
        return values.astype(np.int64 if cast_to == "TO_INT64" else np.float32)
    except (ValueError, OverflowError) as error:
        raise InvalidInput(f"a value cannot be cast {cast_to}: {error}") from None


@kernel(
    "CastMap",
    domain=ML,
    cast_to=("TO_FLOAT", "TO_STRING", "TO_INT64"),
    map_form=("DENSE", "SPARSE"),
)
def cast_map(x: MapValue[Array], *, cast_to: str, map_form: str, max_map: int) -> Array:
    values = _cast_values(x.values, cast_to)
    if map_form == "DENSE":
        return values[np.argsort(x.keys)]
    require(((x.keys >= 0) & (x.keys < max_map)).all(), f"a key is outside [0, {max_map - 1}]")
    return _spread(values, x.keys, max_map)


@kernel("DictVectorizer", domain=ML)
def dict_vectorizer(
    x: MapValue[Array],
    *,
    int64_vocabulary: Sequence[int] | None = None,
    string_vocabulary: Strings | None = None,
) -> Array:
    vocabulary = one_of(int64_vocabulary=int64_vocabulary, string_vocabulary=string_vocabulary)
    positions = positions_in(vocabulary, x.keys)
    require((positions >= 0).all(), "every key must be in the vocabulary")
    return _spread(x.values, positions, len(vocabulary))


@kernel("ZipMap", domain=ML, widen=False)
def zip_map(
    x: Array,
    *,
    classlabels_int64s: Sequence[int] | None = None,
    classlabels_strings: Strings | None = None,
) -> SequenceValue[MapValue[Array]]:
    keys = one_of(classlabels_int64s=classlabels_int64s, classlabels_strings=classlabels_strings)
    rows = as_rows(x)
    require(rows.shape[1] == len(keys), f"X has {rows.shape[1]} columns for {len(keys)} keys")
    require(len(set(keys)) == len(keys), "the keys of a map must differ")
    return sequence_of(MapValue(keys, row) for row in rows)
