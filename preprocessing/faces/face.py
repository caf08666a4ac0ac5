"""One face in one picture."""

from collections.abc import Callable

import cv2
import numpy as np

STRONG = 0.5  # InsightFace's own threshold. A weaker detection counts only as part of a track.


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


class Face:
    """Its embedding costs more than finding it, so that is computed only when it is first wanted."""

    def __init__(
        self,
        box: np.ndarray,
        score: float,
        points: np.ndarray,
        crop: np.ndarray,
        embed: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.box, self.score = box, score  # x1, y1, x2, y2 in pixels
        self.size = float(np.sqrt(max(np.prod(box[2:] - box[:2]), 1)))
        # Where the nose is between the eyes and the mouth's corners: 0 from the front, about ±0.3 in profile.
        self.turn = float(points[2, 0] - points[[0, 1, 3, 4], 0].mean()) / self.size
        patch = cv2.resize(crop, (14, 14), interpolation=cv2.INTER_AREA).astype(np.float32)
        self.patch = unit((patch - patch.mean(axis=(0, 1))).ravel())  # tells cheaply that little has changed
        self.is_embedded = False
        self._held, self._embed = crop, embed

    def embed(self) -> np.ndarray:
        """Not normalised: ArcFace's length grows with how clear a face is."""
        if not self.is_embedded:
            self._held, self.is_embedded = self._embed(self._held), True
        return self._held

    def likeness(self, other: "Face") -> float:
        return float(unit(self.embed()) @ unit(other.embed()))

    def distance(self, other: "Face") -> float:
        """How far the box has moved and grown, in face sizes."""
        return float(np.abs(self.box - other.box).mean()) * 2 / min(self.size, other.size)
