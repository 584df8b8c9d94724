"""ImageDecoder, through Pillow."""

import io

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import require_rank

# Only the spec's formats: some of Pillow's other decoders start external programs.
FORMATS = ("BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM")


@kernel("ImageDecoder", pixel_format=("RGB", "BGR", "Grayscale"))
def image_decoder(encoded_stream: Array, *, pixel_format: str) -> Array:
    from PIL import Image

    require_rank(encoded_stream, 1, "encoded_stream")
    is_gray = pixel_format == "Grayscale"
    try:
        image: Image.Image = Image.open(io.BytesIO(encoded_stream.tobytes()), formats=FORMATS)
        if image.mode.startswith("I"):  # 16-bit gray, which `convert` would clip and not scale
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image.info.pop("transparency", None)
        pixels = np.atleast_3d(np.asarray(image.convert("L" if is_gray else "RGB")))
    except Image.DecompressionBombError as error:
        raise InvalidInput(str(error)) from None
    except Exception:  # "If it can't decode for any reason, it will return an empty matrix"
        return np.zeros((0, 0, 1 if is_gray else 3), np.uint8)
    return pixels[..., ::-1] if pixel_format == "BGR" else pixels
