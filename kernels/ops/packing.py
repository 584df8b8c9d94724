"""Small codes in a stream of bits: Pack, Unpack and DequantizePacked."""

import math
from dataclasses import dataclass

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, checked_shape, require
from onnx_conformance.kernels.gguf_blocks import FORMATS
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.rules import normalize_axis, require_shape, scalar

BITS = range(1, 9)
STORAGE_TYPES = (DataType.UINT8.value, DataType.UINT32.value)
OUTPUT_TYPES = [DataType[name].value for name in ("FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE")]


@dataclass(frozen=True, slots=True)
class Grouping:
    """Each `size` codes are the digits of one number in base `radix`."""

    radix: int
    size: int

    @staticmethod
    def of(bits: int | None, radix: int | None, size: int | None) -> "Grouping":
        if bits is not None and radix is None and size is None:
            return Grouping(2**bits, 1)
        if bits is not None or radix is None or size is None:
            raise InvalidInput("give either bits, or both radix and group_size")
        require(2 <= radix <= 256, f"radix {radix} is outside [2, 256]")
        require(size >= 1, f"group_size must be positive, not {size}")
        require(size < 63 and radix**size < 2**63, f"{radix}**{size} does not fit in int64")
        return Grouping(radix, size)

    @property
    def width(self) -> int:
        return int(self.radix**self.size - 1).bit_length()

    @property
    def place_values(self) -> Array:
        return np.asarray(self.radix ** np.arange(self.size, dtype=np.int64))

    def group_count(self, codes: int) -> int:
        return -(-codes // self.size)

    def word_count(self, codes: int, storage: DataType) -> int:
        return -(-self.group_count(codes) * self.width // storage.bits)


@kernel("Pack", bits=BITS, output_type=STORAGE_TYPES)
def pack(
    x: Array,
    *,
    axis: int,
    output_type: int,
    bits: int | None = None,
    radix: int | None = None,
    group_size: int | None = None,
) -> Array:
    grouping, storage = Grouping.of(bits, radix, group_size), DataType.from_code(output_type)
    rows = np.moveaxis(x, normalize_axis(axis, x.ndim), -1)
    require(int(x.max(initial=0)) < grouping.radix, f"every code must be below {grouping.radix}")
    count = rows.shape[-1]
    digits = _regrouped(rows, grouping.group_count(count), grouping.size)
    stream = _bits_of(digits @ grouping.place_values, grouping.width)
    words = _numbers_of(stream, grouping.word_count(count, storage), storage.bits)
    return np.moveaxis(words.astype(storage.dtype), -1, axis)


@kernel("Unpack", bits=BITS)
def unpack(
    x: Array,
    count: Array,
    *,
    axis: int,
    bits: int | None = None,
    radix: int | None = None,
    group_size: int | None = None,
) -> Array:
    grouping, storage = Grouping.of(bits, radix, group_size), DataType.of(x)
    rows = np.moveaxis(x, normalize_axis(axis, x.ndim), -1)
    *_, length = checked_shape((*rows.shape[:-1], scalar(count, "count")))
    words = grouping.word_count(length, storage)
    require(rows.shape[-1] == words, f"{length} codes take {words} words, not {rows.shape[-1]}")
    groups = _numbers_of(_bits_of(rows, storage.bits), grouping.group_count(length), grouping.width)
    limit = grouping.radix**grouping.size
    require(int(groups.max(initial=0)) < limit, f"every group must be below {limit}")
    digits = groups[..., None] // grouping.place_values % grouping.radix
    return np.moveaxis(_joined(digits)[..., :length].astype(np.uint8), -1, axis)


@kernel("DequantizePacked", format=FORMATS, output_dtype=OUTPUT_TYPES)
def dequantize_packed(x: Array, *, format: str, shape: tuple[int, ...], output_dtype: int) -> Array:
    block, shape = FORMATS[format], checked_shape(shape)
    require(
        shape and shape[-1] % block.elements == 0,
        f"shape {list(shape)} must end in a multiple of {block.elements}",
    )
    require_shape(x, [math.prod(shape) // block.elements * block.layout.itemsize], "x")
    values = block.decode(x) if x.size else np.zeros(0, np.float32)
    return round_to(values.reshape(shape), DataType.from_code(output_dtype))


def _bits_of(numbers: Array, width: int) -> Array:
    octets = numbers.astype("<u8", order="C").reshape(-1, 1).view(np.uint8)
    bits = np.unpackbits(octets, axis=-1, count=width, bitorder="little")
    return _joined(bits.reshape(*numbers.shape, width))


def _numbers_of(stream: Array, count: int, width: int) -> Array:
    return np.asarray(_regrouped(stream, count, width) @ (1 << np.arange(width, dtype=np.int64)))


def _regrouped(rows: Array, count: int, size: int) -> Array:
    """Each row cut or padded with zeros to `count` groups of `size`."""
    kept = rows[..., : count * size]
    padding = [(0, 0)] * (rows.ndim - 1) + [(0, count * size - kept.shape[-1])]
    return np.pad(kept, padding).reshape(*rows.shape[:-1], count, size)


def _joined(groups: Array) -> Array:
    *outer, count, size = groups.shape
    return groups.reshape(*outer, count * size)
