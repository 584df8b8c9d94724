"""The block formats of ONNX's DequantizePacked.md, each decoded for all blocks at once.

The spec rounds every step to float32, so the order of the multiplications matters.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import numpy as np

from onnx_conformance.kernels.datatypes import Array

Decoder: TypeAlias = Callable[..., Array]

_FIELD_TYPES = {"half": "<f2", "float": "<f4", "i8": "i1", "u8": "u1", "u16": "<u2", "u32": "<u4"}
_NONLINEAR = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])
_DOUBLED_E2M1 = np.array([0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12])


@dataclass(frozen=True, slots=True)
class BlockFormat:
    """`decoder` takes each field of `layout` as a matrix with one row per block."""

    elements: int
    layout: np.dtype[Any]
    decoder: Decoder

    def decode(self, payload: Array) -> Array:
        blocks = np.ascontiguousarray(payload).view(self.layout)
        fields = (blocks[name] for name in self.layout.names or ())
        return self.decoder(
            *(each.astype(np.float32 if each.dtype.kind == "f" else np.int64) for each in fields)
        )


FORMATS: dict[str, BlockFormat] = {}


def _format(name: str, elements: int, layout: str) -> Callable[[Decoder], Decoder]:
    """`layout` lists a block's fields, such as `half u8*16`."""
    fields = (field.partition("*") for field in layout.split())
    dtype = np.dtype([("", _FIELD_TYPES[kind], (int(count or 1),)) for kind, _, count in fields])

    def register(decoder: Decoder) -> Decoder:
        FORMATS[f"gguf:{name}"] = BlockFormat(elements, dtype, decoder)
        return decoder

    return register


def _fields(words: Array, bits: int, count: int, run: int = 1) -> Array:
    """The `count` low bit fields of each word. Each `run` of words yields them plane by plane."""
    shifts = bits * np.arange(count)[:, None]
    runs = words.reshape(len(words), -1, 1, run)
    return np.asarray(runs >> shifts & (1 << bits) - 1).reshape(len(words), -1)


def _times(scales: Array, values: Array) -> Array:
    """Each scale multiplies an equal share of its block's values."""
    groups = values.astype(np.float32, copy=False).reshape(*scales.shape, -1)
    return np.asarray(scales[..., None] * groups).reshape(len(scales), -1)


def _affine(d: Array, scales: Array, d_min: Array, minima: Array, q: Array) -> Array:
    offsets = np.repeat(_times(d_min, minima), q.shape[1] // minima.shape[1], axis=1)
    return np.asarray(_times(_times(d, scales), q) - offsets)


@cache
def _codebook(name: str) -> Array:
    book = json.loads(files(__package__).joinpath("gguf_codebooks.json").read_bytes())[name]
    digits = [list(map(int, row)) for line in book["rows"] for row in line.split()]
    return np.asarray(np.array(book["levels"], np.float32)[digits])


def _signed_rows(codebook: str, indices: Array, sign_bytes: Array) -> Array:
    rows = _codebook(codebook)[indices].reshape(len(indices), -1)
    return np.where(_fields(sign_bytes, 1, 8), -rows, rows)


def _with_parity(seven_bits: Array) -> Array:
    return np.asarray(seven_bits | (np.bitwise_count(seven_bits) & 1) << 7)


def _shifted_rows(indices: Array, is_negative: Array) -> Array:
    rows = _codebook("iq1_s")[indices].reshape(*is_negative.shape, -1)
    return np.asarray(rows + np.where(is_negative, -0.125, 0.125)[..., None])


@_format("q1_0", 128, "half u8*16")
def _q1_0(d: Array, q: Array) -> Array:
    return np.where(_fields(q, 1, 8), d, -d)


@_format("q2_0", 64, "half u8*16")
def _q2_0(d: Array, q: Array) -> Array:
    return _times(d, _fields(q, 2, 4) - 1)


@_format("q4_0", 32, "half u8*16")
def _q4_0(d: Array, q: Array) -> Array:
    return _times(d, _fields(q, 4, 2, run=16) - 8)


@_format("q4_1", 32, "half half u8*16")
def _q4_1(d: Array, minimum: Array, q: Array) -> Array:
    return np.asarray(_times(d, _fields(q, 4, 2, run=16)) + minimum)


@_format("q5_0", 32, "half u32 u8*16")
def _q5_0(d: Array, high: Array, q: Array) -> Array:
    return _times(d, _fields(q, 4, 2, run=16) + 16 * _fields(high, 1, 32) - 16)


@_format("q5_1", 32, "half half u32 u8*16")
def _q5_1(d: Array, minimum: Array, high: Array, q: Array) -> Array:
    return np.asarray(_times(d, _fields(q, 4, 2, run=16) + 16 * _fields(high, 1, 32)) + minimum)


@_format("q8_0", 32, "half i8*32")
@_format("q8_k", 256, "float i8*256 u16*16")
def _q8(d: Array, q: Array, *_sums: Array) -> Array:
    return _times(d, q)


@_format("q8_1", 32, "half half i8*32")
def _q8_1(d: Array, _sum: Array, q: Array) -> Array:
    return _times(d, q)


@_format("q2_k", 256, "u8*16 u8*64 half half")
def _q2_k(scales: Array, q: Array, d: Array, d_min: Array) -> Array:
    return _affine(d, scales & 15, d_min, scales >> 4, _fields(q, 2, 4, run=32))


@_format("q3_k", 256, "u8*32 u8*64 u8*8 u8*4 half")
def _q3_k(high: Array, q: Array, scales_low: Array, scales_high: Array, d: Array) -> Array:
    scales = _fields(scales_low, 4, 2, run=8) + 16 * _fields(scales_high, 2, 4, run=4) - 32
    return _times(_times(d, scales), _fields(q, 2, 4, run=32) + 4 * _fields(high, 1, 8, run=32) - 4)


@_format("q4_k", 256, "half half u8*12 u8*128")
@_format("q5_k", 256, "half half u8*12 u8*32 u8*128")
def _q4_k_or_q5_k(d: Array, d_min: Array, packed: Array, *planes: Array) -> Array:
    first, second, shared = np.hsplit(packed, 3)
    scales = np.hstack([first & 63, (shared & 15) + 16 * (first >> 6)])
    minima = np.hstack([second & 63, (shared >> 4) + 16 * (second >> 6)])
    *high, low = planes
    q = _fields(low, 4, 2, run=32) + sum(16 * _fields(bits, 1, 8, run=32) for bits in high)
    return _affine(d, scales, d_min, minima, q)


@_format("q6_k", 256, "u8*128 u8*64 i8*16 half")
def _q6_k(low: Array, high: Array, scales: Array, d: Array) -> Array:
    q = _fields(low, 4, 2, run=64) + 16 * _fields(high, 2, 4, run=32) - 32
    return _times(_times(d, scales), q)


@_format("tq1_0", 256, "u8*32 u8*16 u8*4 half")
def _tq1_0(first: Array, second: Array, last: Array, d: Array) -> Array:
    """A byte is a fraction of 256, whose leading base-3 digits are the values."""
    runs = ((first, 5), (second, 5), (last, 4))
    fractions = np.hstack([run * 3**place % 256 for run, digits in runs for place in range(digits)])
    return _times(d, fractions * 3 // 256 - 1)


@_format("tq2_0", 256, "u8*64 half")
def _tq2_0(q: Array, d: Array) -> Array:
    return _times(d, _fields(q, 2, 4, run=32) - 1)


@_format("mxfp4", 32, "u8 u8*16")
def _mxfp4(exponent: Array, q: Array) -> Array:
    half_scale = np.ldexp(1.0, exponent - 128).astype(np.float32)
    return _times(half_scale, _DOUBLED_E2M1[_fields(q, 4, 2, run=16)])


@_format("nvfp4", 64, "u8*4 u8*32")
def _nvfp4(scales: Array, q: Array) -> Array:
    """The scales are E4M3 without a sign or a NaN: 0x7f is zero, and 0xff is 480."""
    exponent, mantissa = scales >> 3 & 15, scales & 7
    significand = np.where(scales == 0x7F, 0, mantissa + 8 * (exponent > 0))
    half_scales = np.ldexp(significand, np.maximum(exponent, 1) - 11).astype(np.float32)
    return _times(half_scales, _DOUBLED_E2M1[_fields(q, 4, 2, run=8)])


@_format("iq4_nl", 32, "half u8*16")
def _iq4_nl(d: Array, q: Array) -> Array:
    return _times(d, _NONLINEAR[_fields(q, 4, 2, run=16)])


@_format("iq4_xs", 256, "half u16 u8*4 u8*128")
def _iq4_xs(d: Array, scales_high: Array, scales_low: Array, q: Array) -> Array:
    scales = _fields(scales_low, 4, 2) + 16 * _fields(scales_high, 2, 8) - 32
    return _times(_times(d, scales), _NONLINEAR[_fields(q, 4, 2, run=16)])


@_format("iq3_s", 256, "half u8*64 u8*8 u8*32 u8*4")
def _iq3_s(d: Array, low: Array, high: Array, signs: Array, scales: Array) -> Array:
    rows = _signed_rows("iq3_s", low + 256 * _fields(high, 1, 8), signs)
    return _times(_times(d, 2 * _fields(scales, 4, 2) + 1), rows)


@_format("iq3_xxs", 256, "half u8*64 u32*8")
def _iq3_xxs(d: Array, indices: Array, words: Array) -> Array:
    rows = _signed_rows("iq3_xxs", indices, _with_parity(_fields(words, 7, 4)))
    return _times(_times(d, (words >> 28) + 0.5) / 2, rows)


@_format("iq2_s", 256, "half u8*32 u8*32 u8*8 u8*8")
def _iq2_s(d: Array, low: Array, signs: Array, high: Array, scales: Array) -> Array:
    rows = _signed_rows("iq2_s", low + 256 * _fields(high, 2, 4), signs)
    return _times(_times(d, _fields(scales, 4, 2) + 0.5) / 4, rows)


@_format("iq2_xs", 256, "half u16*32 u8*8")
def _iq2_xs(d: Array, words: Array, scales: Array) -> Array:
    rows = _signed_rows("iq2_xs", words & 511, _with_parity(words >> 9))
    return _times(_times(d, _fields(scales, 4, 2) + 0.5) / 4, rows)


@_format("iq2_xxs", 256, "half u32*16")
def _iq2_xxs(d: Array, pairs: Array) -> Array:
    indices, words = _fields(pairs[:, ::2], 8, 4), pairs[:, 1::2]
    rows = _signed_rows("iq2_xxs", indices, _with_parity(_fields(words, 7, 4)))
    return _times(_times(d, (words >> 28) + 0.5) / 4, rows)


@_format("iq1_s", 256, "half u8*32 u16*8")
def _iq1_s(d: Array, low: Array, words: Array) -> Array:
    rows = _shifted_rows(low + 256 * _fields(words, 3, 4), words >> 15)
    return _times(_times(d, 2 * (words >> 12 & 7) + 1), rows)


@_format("iq1_m", 256, "u8*32 u8*16 u16*4")
def _iq1_m(low: Array, high: Array, words: Array) -> Array:
    """The top nibbles of the four words spell the block's float16 scale."""
    scale_bits = (words >> 12 << np.arange(0, 16, 4)).sum(axis=1, keepdims=True)
    d = scale_bits.astype(np.uint16).view(np.float16).astype(np.float32)
    nibbles = _fields(high, 4, 2)
    rows = _shifted_rows(low + 256 * (nibbles & 7), nibbles >> 3)
    return _times(_times(d, 2 * _fields(words, 3, 4) + 1), rows)
