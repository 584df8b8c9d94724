"""A cast has one right result."""

from onnx_conformance.cases.tolerance.error_model import exact

exact("Cast", "CastLike", "BitCast")
