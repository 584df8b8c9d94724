"""BitShift."""

from onnx_conformance.cases.generated.invalid.notation import listed

listed("BitShift", "direction")
