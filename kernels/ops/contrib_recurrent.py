"""onnxruntime's LSTM with quantised weights, which quantises what it multiplies them with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops.contrib_quantized_matmul import dynamically_quantized, per_column
from onnx_conformance.kernels.ops.recurrent import DIRECTIONS, GATES, Layer, Pass, State, lstm_cell
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, require_rank


@dataclass(frozen=True)
class QuantizedLSTM:
    """The standard LSTM that is left once X and the weights are dequantised."""

    x: Array
    w: Array
    r: Array
    b: Array | None
    sequence_lens: Array | None
    initial_h: Array | None
    initial_c: Array | None
    p: Array | None
    layer: Layer
    input_forget: int

    def run(self, quantize: Callable[[Array], Array] = dynamically_quantized) -> tuple[Array, ...]:
        """`quantize` gives the hidden state as the recurrence weights see it."""
        standard = lstm_cell(self.layer, self.r, self.p, self.input_forget)

        def cell(one: Pass, projected: Array, state: State) -> State:
            return standard(one, projected, (quantize(state[0]), state[1]))

        inputs = self.x, self.w, self.r, self.b, self.sequence_lens
        initial = {"initial_h": self.initial_h, "initial_c": self.initial_c}
        return self.layer.run(cell, GATES["LSTM"], inputs, **initial)


def used_steps(x: Array, sequence_lens: Array | None) -> Array:
    """With zeros for the steps that no row reaches, which then have no say in the scale."""
    if sequence_lens is None:
        return x
    return np.where(np.arange(len(x))[:, None, None] < sequence_lens.max(initial=0), x, 0)


def _weights(codes: Array, scale: Array, zero_point: Array, name: str) -> Array:
    """In the layout of the standard operator."""
    require_rank(codes, 3, name)
    shapes = codes.shape[:1], codes.shape[::2]
    require(
        scale.shape in shapes and zero_point.shape in shapes,
        f"the scale and the zero point of {name} must have shape {list(shapes[0])} or "
        f"{list(shapes[1])}",
    )
    scale, zero_point = (x.reshape(len(x), 1, -1) for x in (scale, zero_point))
    return per_column(codes, scale, zero_point, name).swapaxes(1, 2)


@kernel("DynamicQuantizeLSTM", domain=MICROSOFT, direction=DIRECTIONS, input_forget=FLAG)
def dynamic_quantize_lstm(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None,
    sequence_lens: Array | None,
    initial_h: Array | None,
    initial_c: Array | None,
    p: Array | None,
    w_scale: Array,
    w_zero_point: Array,
    r_scale: Array,
    r_zero_point: Array,
    *,
    input_forget: int,
    **shared: Any,
) -> tuple[Array | QuantizedLSTM, ...]:
    """The outputs, and then the LSTM that they came from."""
    require_rank(x, 3, "X")
    x = dynamically_quantized(used_steps(x, sequence_lens))
    w, r = _weights(w, w_scale, w_zero_point, "W"), _weights(r, r_scale, r_zero_point, "R")
    layer = Layer("LSTM", **shared)
    lstm = QuantizedLSTM(x, w, r, b, sequence_lens, initial_h, initial_c, p, layer, input_forget)
    return *lstm.run(), lstm
