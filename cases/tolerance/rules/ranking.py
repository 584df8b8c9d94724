"""Rankings only compare elements."""

from onnx_conformance.cases.tolerance.rules import exact

exact("ArgMax", "ArgMin", "TopK")
