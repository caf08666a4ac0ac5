"""A few bytes by which a frame is known again in another encoding. They are far too coarse to show a face."""

import numpy as np
from PIL import Image

_CELLS = (6, 4)
_TOLERANCE = 6  # mean difference, of 255; encoders, sizes and colour matrices stay under it


def fingerprint(image: Image.Image) -> bytes:
    return image.convert("L").resize(_CELLS, Image.Resampling.BOX).tobytes()


def is_same_frame(one: bytes, other: bytes) -> bool:
    first, second = (np.frombuffer(cells, np.uint8).astype(int) for cells in (one, other))
    return first.shape == second.shape and bool(np.abs(first - second).mean() <= _TOLERANCE)
