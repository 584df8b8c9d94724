"""ImageDecoder."""

from onnx_conformance.cases.generated.invalid.notation import listed

listed("ImageDecoder", "pixel_format")
