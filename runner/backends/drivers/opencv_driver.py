"""Runs models on OpenCV's dnn module."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np

# ONNX's numbers for the booleans, integers and real floats that numpy has, and 0 for any type.
_CARRIED = {*range(8), *range(9, 14)}
# It takes these narrow types, but hands back every narrow type as a wider one.
_NARROW_INPUTS = {16: "bfloat16", 17: "float8_e4m3fn", 18: "float8_e4m3fnuz"}


class Driver:
    version: str = cv2.__version__

    def __init__(self, options: dict[str, str]) -> None:
        if not hasattr(cv2.dnn, "ENGINE_OPENCV"):
            raise ValueError(f"it needs OpenCV 5.1 or later, not {cv2.__version__}")
        cv2.setNumThreads(int(options.get("threads", 1)))

    def load(self, model: bytes, signature: Any) -> Callable[[dict[str, Any]], list[Any]]:
        _require_carried(signature["outputs"], _CARRIED)
        _require_carried(signature["inputs"], {*_CARRIED, *_NARROW_INPUTS})
        # By default a build may hand the model to onnxruntime.
        net = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8), cv2.dnn.ENGINE_OPENCV)
        return partial(_run, net, signature["outputs"])


def _require_carried(values: list[Any], types: set[int]) -> None:
    for value in values:
        if value["kind"] not in ("tensor", "") or value["type"] not in types:
            raise NotImplementedError(f"its Python binding carries no {value['description']}")


def _run(net: Any, declared: list[Any], inputs: dict[str, Any]) -> list[Any]:
    if net.empty() and not inputs:  # only setInput tells why a model did not load
        net.setInput(np.zeros(1, np.float32))
    for name, value in inputs.items():
        # A plain array's last axis may be taken for the channels of an image.
        net.setInput(cv2.Mat(_array(value), wrap_channels=False), name)
    outputs = net.forward([each["name"] for each in declared])
    if any(x is None and 0 in (each["shape"] or ()) for x, each in zip(outputs, declared)):
        raise NotImplementedError("its Python binding gives None for an empty tensor")
    return list(outputs)


def _array(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value
    if not isinstance(value, tuple) or value[0] not in _NARROW_INPUTS:
        raise NotImplementedError("its Python binding cannot carry one of the inputs")
    try:
        import ml_dtypes
    except ImportError:
        raise NotImplementedError("its Python binding needs ml_dtypes for narrow types") from None
    dtype = getattr(ml_dtypes, _NARROW_INPUTS[value[0]])
    return np.frombuffer(value[2], dtype).reshape(value[1]).copy()
