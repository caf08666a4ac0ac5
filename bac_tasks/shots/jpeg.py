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
    # Not Pillow: lmms-eval tells it to pad a truncated file with grey.
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(stored, np.uint8), flags) if stored else None
    if pixels is None:
        raise BacError("the image is damaged")
    if pixels.shape[:2] != (height, width):
        raise BacError(f"the image is {pixels.shape[1]}x{pixels.shape[0]}, but its boxes are for {width}x{height}")
    return pixels
