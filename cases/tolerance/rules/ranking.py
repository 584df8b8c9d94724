"""Rankings only compare elements."""

from onnx_conformance.cases.tolerance.error_model import exact

exact("ArgMax", "ArgMin", "TopK")
