"""What tracks are matched against."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bac_tasks.shots import Subject


class Member(NamedTuple):
    subject: Subject
    embeddings: np.ndarray  # a unit row for each reference
    photos: tuple[str, ...]  # the digests of those that they were made from


class References:
    """One movie's cast, which may be empty."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.subjects = [member.subject for member in members]
        self.key = [[member.subject.name, member.subject.role, member.photos] for member in members]
        self._embeddings = np.concatenate([member.embeddings for member in members] or [np.empty(0)])
        self._starts = np.cumsum([0, *(len(member.embeddings) for member in members[:-1])])

    def likeness(self, embedding: np.ndarray) -> np.ndarray:
        """For each member, the cosine similarity of a unit vector to their nearest reference."""
        return np.maximum.reduceat(self._embeddings @ embedding, self._starts)
