import io

import numpy as np
import pytest
from nodes import assert_same, ref
from PIL import Image

PIXELS = np.random.default_rng(0).integers(256, size=(3, 5, 3), dtype=np.uint8)


def encoded(pixels, image_format):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, image_format, lossless=True)
    return stream.getvalue()


def decoded(stream, pixel_format="RGB"):
    return ref("ImageDecoder", 20, [np.frombuffer(stream, np.uint8)], pixel_format=pixel_format)


@pytest.mark.parametrize("image_format", ["BMP", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM"])
def test_lossless_formats_give_their_pixels_back(image_format):
    assert_same(decoded(encoded(PIXELS, image_format), "BGR"), PIXELS[..., ::-1])


def test_gray_is_the_luma():
    assert_same(decoded(b"P3 2 1 255 255 0 0 0 255 0 ", "Grayscale"), np.uint8([[[76], [150]]]))


def test_sixteen_bits_are_scaled_to_eight():
    stream = encoded(np.uint16([[0x0101, 0x8080]]), "PNG")
    assert_same(decoded(stream), np.uint8([[[1] * 3, [128] * 3]]))


@pytest.mark.parametrize("stream", [b"", encoded(PIXELS, "PNG")[:60], encoded(PIXELS, "GIF")])
def test_what_cannot_be_decoded_is_an_empty_image(stream):
    assert_same(decoded(stream), np.zeros((0, 0, 3), np.uint8))
