"""Mathematical functions of one tensor."""

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.arithmetic import LEGACY
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import truncate_to, widen_narrow

_CORRECTLY_ROUNDED: dict[str, np.ufunc] = {
    "Abs": np.absolute,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Round": np.rint,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
}
_TRANSCENDENTAL: dict[str, np.ufunc] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Tan": np.tan,
    "Tanh": np.tanh,
}


def _register_unary(op: str, function: np.ufunc) -> None:
    @kernel(op, widen=op in _TRANSCENDENTAL, ignores=LEGACY)
    def unary(x: Array) -> Array:
        return np.asarray(function(widen_narrow(x)))


for _op, _function in (_CORRECTLY_ROUNDED | _TRANSCENDENTAL).items():
    _register_unary(_op, _function)


@kernel("Erf")
def erf(x: Array) -> Array:
    """Opset 9 allows integers, whose results round toward zero."""
    from scipy import special

    result = np.asarray(special.erf(x.astype(np.float64, copy=False)))
    return result if DataType.of(x).is_float else truncate_to(result, DataType.of(x))
