"""Running sums, products and log-sum-exps."""

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, normalize_axis, scalar


def _accumulate(function: np.ufunc, x: Array, axis: Array, exclusive: int, reverse: int) -> Array:
    along = normalize_axis(scalar(axis, "axis"), x.ndim)
    y = np.full_like(x, function.identity)
    step = -1 if reverse else 1
    source, target = x.swapaxes(0, along)[::step], y.swapaxes(0, along)[::step]
    if exclusive:
        source, target = source[:-1], target[1:]
    function.accumulate(source, dtype=x.dtype, out=target)
    return y


@kernel("CumSum", exclusive=FLAG, reverse=FLAG)
def cum_sum(x: Array, axis: Array, *, exclusive: int, reverse: int) -> Array:
    return _accumulate(np.add, x, axis, exclusive, reverse)


@kernel("CumProd", exclusive=FLAG, reverse=FLAG)
def cum_prod(x: Array, axis: Array, *, exclusive: int, reverse: int) -> Array:
    return _accumulate(np.multiply, x, axis, exclusive, reverse)


@kernel("LogCumSumExp")
def log_cum_sum_exp(x: Array, *, axis: int) -> Array:
    return np.logaddexp.accumulate(x, normalize_axis(axis, x.ndim))
