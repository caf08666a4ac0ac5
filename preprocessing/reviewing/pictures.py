"""The app's JPEGs."""

import io

import cv2
from PIL import Image

from bac_tasks.grounding import Grounding, ground
from bac_tasks.shots import Box, Shot
from bac_tasks.shots.jpeg import decode_frame

_PORTRAIT = 128


def grounded_frame(shot: Shot, images: list[bytes], grounding: Grounding, place: int, width: int) -> bytes:
    """As a model gets it, or a whole number of times smaller where that is still `width` across."""
    view = ground(shot, grounding)
    view.shown = [place]
    image = view.pictures(images)[0].image
    return _jpeg(image.reduce(max(1, image.width // max(width, 64))))


def portrait(shot: Shot, image: bytes, box: Box) -> bytes:
    side, centre = int(1.3 * max(box.x2 - box.x1, box.y2 - box.y1)) + 1, ((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2)
    side = min(side, 2 * max(shot.width, shot.height))
    crop = cv2.getRectSubPix(decode_frame(image, shot.width, shot.height), (side, side), centre)
    return _jpeg(Image.fromarray(crop).resize((_PORTRAIT, _PORTRAIT)))


def _jpeg(image: Image.Image) -> bytes:
    stored = io.BytesIO()
    image.save(stored, "JPEG", quality=88)
    return stored.getvalue()
