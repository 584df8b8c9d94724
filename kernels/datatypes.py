"""The one table of ONNX's element types."""

from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

from onnx_conformance.kernels.errors import InvalidInput

Array: TypeAlias = npt.NDArray[Any]
Family: TypeAlias = Literal["float", "int", "uint", "bool", "complex", "string"]


class DataType(IntEnum):
    """An element type, numbered as in `TensorProto.DataType`."""

    dtype: np.dtype[Any]
    family: Family
    bits: int

    FLOAT = 1, np.float32, "float", 32
    UINT8 = 2, np.uint8, "uint", 8
    INT8 = 3, np.int8, "int", 8
    UINT16 = 4, np.uint16, "uint", 16
    INT16 = 5, np.int16, "int", 16
    INT32 = 6, np.int32, "int", 32
    INT64 = 7, np.int64, "int", 64
    STRING = 8, object, "string", 0
    BOOL = 9, np.bool_, "bool", 8
    FLOAT16 = 10, np.float16, "float", 16
    DOUBLE = 11, np.float64, "float", 64
    UINT32 = 12, np.uint32, "uint", 32
    UINT64 = 13, np.uint64, "uint", 64
    COMPLEX64 = 14, np.complex64, "complex", 64
    COMPLEX128 = 15, np.complex128, "complex", 128
    BFLOAT16 = 16, ml_dtypes.bfloat16, "float", 16
    FLOAT8E4M3FN = 17, ml_dtypes.float8_e4m3fn, "float", 8
    FLOAT8E4M3FNUZ = 18, ml_dtypes.float8_e4m3fnuz, "float", 8
    FLOAT8E5M2 = 19, ml_dtypes.float8_e5m2, "float", 8
    FLOAT8E5M2FNUZ = 20, ml_dtypes.float8_e5m2fnuz, "float", 8
    UINT4 = 21, ml_dtypes.uint4, "uint", 4
    INT4 = 22, ml_dtypes.int4, "int", 4
    FLOAT4E2M1 = 23, ml_dtypes.float4_e2m1fn, "float", 4
    FLOAT8E8M0 = 24, ml_dtypes.float8_e8m0fnu, "float", 8
    UINT2 = 25, ml_dtypes.uint2, "uint", 2
    INT2 = 26, ml_dtypes.int2, "int", 2
    FLOAT6E2M3 = 27, ml_dtypes.float6_e2m3fn, "float", 6
    FLOAT6E3M2 = 28, ml_dtypes.float6_e3m2fn, "float", 6

    def __new__(cls, code: int, *_: object) -> "DataType":
        member = int.__new__(cls, code)
        member._value_ = code
        return member

    def __init__(self, _: int, scalar: type, family: Family, bits: int) -> None:
        self.dtype, self.family, self.bits = np.dtype(scalar), family, bits
        self.label = self.name.lower()  # as schemas spell it
        self.type_string = f"tensor({self.label})"
        self.is_float = family == "float"
        self.is_integer = family in ("int", "uint")
        self.is_inexact = family in ("float", "complex")
        self.is_sub_byte = 0 < bits < 8

    def __str__(self) -> str:
        return self.label

    @staticmethod
    def from_code(code: int) -> "DataType":
        if code not in _BY_CODE:
            raise InvalidInput(f"{code} is not an ONNX data type")
        return _BY_CODE[code]

    @staticmethod
    def of(array: Array) -> "DataType":
        """The type of an array's elements."""
        found = _BY_DTYPE.get(array.dtype)
        if found is None:
            raise InvalidInput(f"numpy's {array.dtype} is not an ONNX data type")
        return found

    @property
    def integer_range(self) -> tuple[int, int]:
        """The lowest and the highest value of an integer type."""
        if self.family == "uint":
            return 0, (1 << self.bits) - 1
        return -(1 << self.bits - 1), (1 << self.bits - 1) - 1

    @cached_property
    def float_info(self) -> Any:
        """`eps`, `max`, `nmant`, `smallest_normal` and so on, of a float or complex type."""
        return ml_dtypes.finfo(self.dtype)  # type: ignore[no-untyped-call]


_BY_CODE = {member.value: member for member in DataType}
_BY_DTYPE = {member.dtype: member for member in DataType}
BY_TYPE_STRING = {member.type_string: member for member in DataType}
