"""The spec's formulas in mpmath, and how far a kernel is from them."""

import mpmath as mp
import numpy as np
from nodes import ref

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.rounding import ulp_of


def _exp(x):
    """Far beyond every float's range, the exact exponent only costs time."""
    return mp.exp(x if mp.isinf(x) else max(-5000, min(x, 5000)))


def _sigmoid(x):
    return 1 / (1 + _exp(-x))


def _softplus(x):
    return x if x > 5000 else mp.log1p(_exp(x))


def _expm1(x):
    return mp.expm1(x) if abs(x) < 1 else _exp(x) - 1


def _gelu_tanh(x):
    return x * _sigmoid(2 * mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


def _unit(x):
    return max(0, min(1, x))


# Operator, attributes and formula.
FUNCTIONS = [
    *(
        (op, {}, getattr(mp, op.lower()))
        for op in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Erf", "Floor")
    ),
    *((op, {}, getattr(mp, op.lower())) for op in ("Log", "Log1p", "Sign", "Sin", "Sqrt", "Tan")),
    ("Abs", {}, abs),
    ("Neg", {}, lambda x: -x),
    ("Round", {}, mp.nint),
    ("Reciprocal", {}, lambda x: 1 / x if x else mp.inf),
    ("Exp", {}, _exp),
    ("Expm1", {}, _expm1),
    ("Cosh", {}, lambda x: (_exp(x) + _exp(-x)) / 2),
    ("Sinh", {}, lambda x: (_expm1(x) - _expm1(-x)) / 2),
    ("Tanh", {}, lambda x: mp.tanh(max(-99, min(x, 99)))),
    ("Relu", {}, lambda x: max(x, 0)),
    ("LeakyRelu", {"alpha": 0.375}, lambda x: 0.375 * x if x < 0 else x),
    ("ThresholdedRelu", {"alpha": 0.5}, lambda x: x if x > 0.5 else 0),
    ("Elu", {"alpha": 1.5}, lambda x: 1.5 * _expm1(x) if x < 0 else x),
    ("Selu", {"alpha": 1.5, "gamma": 0.75}, lambda x: 0.75 * (x if x > 0 else 1.5 * _expm1(x))),
    ("Celu", {"alpha": 1.5}, lambda x: max(0, x) + min(0, 1.5 * _expm1(x / 1.5))),
    ("Sigmoid", {}, _sigmoid),
    ("HardSigmoid", {"alpha": 0.375}, lambda x: _unit(0.375 * x + 0.5)),
    ("HardSwish", {}, lambda x: x * _unit(x / 6 + 0.5)),
    ("Softplus", {}, _softplus),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("Mish", {}, lambda x: x * mp.tanh(min(_softplus(x), 99))),
    ("Swish", {"alpha": 1.5}, lambda x: x * _sigmoid(1.5 * x)),
    ("Gelu", {}, lambda x: x * (mp.ncdf(x) if abs(x) < 99 else int(x > 0))),
    ("Gelu", {"approximate": "tanh"}, _gelu_tanh),
]


def worst_ulp(op, attributes, formula, x):
    """The largest error over `x`, which holds no NaN. Results outside the reals must be NaN."""
    with mp.workprec(100):
        values = [formula(mp.mpf(each)) for each in x.astype(np.float64).tolist()]
        exact = np.array([np.nan if mp.im(each) else float(mp.re(each)) for each in values])
    actual = ref(op, 29, [x], **attributes)
    assert actual.dtype == x.dtype
    with np.errstate(all="ignore"):
        actual, rounded = actual.astype(np.float64), exact.astype(x.dtype).astype(np.float64)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    errors = np.abs(actual[finite] - exact[finite]) / ulp_of(np.abs(exact[finite]), DataType.of(x))
    return errors.max()
