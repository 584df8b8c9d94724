"""A cast has one right result."""

from onnx_conformance.cases.tolerance.rules import exact

exact("Cast", "CastLike", "BitCast")
