"""Frames as they are stored: clean RGB JPEGs."""

import io

import cv2
import numpy as np
from PIL import Image

from ..errors import BacError


def encode_frame(image: Image.Image) -> bytes:
    stored = io.BytesIO()
    image.save(stored, "JPEG", quality=95)
    return stored.getvalue()


def decode_frame(stored: bytes, width: int, height: int) -> np.ndarray:
    """RGB pixels, or an error if the frame is damaged or not the size that its boxes assume."""
    pixels = _decoded(stored, cv2.IMREAD_COLOR_RGB)
    _check_size(pixels.shape[1::-1], width, height)
    return pixels


def check_frame(stored: bytes, width: int, height: int) -> None:
    """Fails where `decode_frame` would. It reads all the data, but makes only a 64th of the pixels."""
    _decoded(stored, cv2.IMREAD_REDUCED_GRAYSCALE_8)
    _check_size(Image.open(io.BytesIO(stored)).size, width, height)


def _decoded(stored: bytes, flags: int) -> np.ndarray:
    # Not Pillow: lmms-eval tells it to pad a truncated file with grey.
    pixels = cv2.imdecode(np.frombuffer(stored, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION) if stored else None
    if pixels is None:
        raise BacError("the image is damaged")
    return pixels


def _check_size(size: tuple[int, ...], width: int, height: int) -> None:
    if size != (width, height):
        raise BacError(f"the image is {size[0]}x{size[1]}, but its boxes are for {width}x{height}")
