"""Decoded pixels are exact."""

from onnx_conformance.cases.tolerance.error_model import exact

exact("ImageDecoder")
