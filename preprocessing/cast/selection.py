"""Picks one person's faces out of their photos, and clusters them into references."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from bac_tasks.errors import BacError

from ..faces.face import unit
from .photos import Photo

MOST_REFERENCES = 5
_DUPLICATE = 0.95
_SAME_PERSON = 0.25  # photos of different people seldom reach it
_DOMINANT = 1.5  # times the size of the next face


class Rejection(NamedTuple):
    photo: Path
    reason: str


def select(photos: Sequence[Photo], rejected: list[Rejection]) -> tuple[np.ndarray, list[Photo]]:
    """The references, and the photos that they come from. Adds to `rejected`."""
    photos = _without_duplicates(photos, rejected)
    centre = _most_photographed(photos)
    faces, used = [], []
    for photo in photos:
        likeness = photo.embeddings @ centre
        if likeness.max() < _SAME_PERSON:
            rejected.append(
                Rejection(photo.path, f"it is not the person in the others (likeness {likeness.max():.2f})")
            )
            continue
        if bystanders := len(likeness) - 1:
            rejected.append(Rejection(photo.path, f"{bystanders} of its {len(likeness)} faces, as bystanders"))
        faces.append(photo.embeddings[likeness.argmax()])
        used.append(photo)
    return _clustered(np.array(faces)), used


def _without_duplicates(photos: Sequence[Photo], rejected: list[Rejection]) -> list[Photo]:
    """Copies go first, or three of one wrong photo would outvote two right ones."""
    kept: list[Photo] = []
    for photo in sorted(photos, key=lambda photo: -photo.sizes[0]):
        copied = (other for other in kept if (photo.embeddings @ other.embeddings.T).max(1).min() >= _DUPLICATE)
        if original := next(copied, None):
            rejected.append(Rejection(photo.path, f"it is a duplicate of {original.path.name}"))
        else:
            kept.append(photo)
    return kept


def _most_photographed(photos: Sequence[Photo]) -> np.ndarray:
    """The mean face of whoever is in the most photos or, failing that, is the subject of the most."""
    faces = np.concatenate([photo.embeddings for photo in photos])
    likeness = [faces @ photo.embeddings.T for photo in photos]
    present = np.array([each.max(1) >= _SAME_PERSON for each in likeness])
    has_subject = [len(photo.sizes) == 1 or photo.sizes[0] >= _DOMINANT * photo.sizes[1] for photo in photos]
    is_subject = np.array([(each[:, 0] >= _SAME_PERSON) & has for each, has in zip(likeness, has_subject, strict=True)])
    votes = present.sum(0) + is_subject.sum(0) / (len(photos) + 1)
    best = int(votes.argmax())
    matching = [
        photo.embeddings[each[best].argmax()]
        for photo, each, is_there in zip(photos, likeness, present[:, best], strict=True)
        if is_there
    ]
    centre = unit(np.sum(matching, axis=0))
    if (faces[votes == votes[best]] @ centre < _SAME_PERSON).any():
        raise BacError("no one person is in more of their photos than another. Add a photo of them alone.")
    return centre


def _clustered(faces: np.ndarray) -> np.ndarray:
    if len(faces) <= MOST_REFERENCES:
        return faces
    groups = cut_tree(linkage(faces, "ward"), MOST_REFERENCES)[:, 0]
    return unit(np.array([faces[groups == group].sum(0) for group in range(MOST_REFERENCES)]))
