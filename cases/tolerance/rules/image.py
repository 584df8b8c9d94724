"""Decoded pixels are exact."""

from onnx_conformance.cases.tolerance.rules import exact

exact("ImageDecoder")
