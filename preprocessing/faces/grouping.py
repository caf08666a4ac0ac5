"""Groups a video's unnamed tracks into people, by their faces alone."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from .likeness import FEWEST_VIEWS, MATCH, SURE
from .naming import Appearance, company_of

_APART = 1e9  # no mean that takes this in can come under the threshold


def group_tracks(tracks: Sequence[Appearance]) -> list[int]:
    """Each track's person, numbered from 1 as they appear. Two faces in one frame are never one person."""
    if len(tracks) < 2:
        return [1] * len(tracks)
    embeddings = np.array([track.embedding for track in tracks])
    distances = 1 - embeddings @ embeddings.T
    # A glimpse resembles strangers by chance, so it must be as close as it must be to a photo.
    handicap = np.array([(SURE - MATCH) * (track.views < FEWEST_VIEWS) for track in tracks], np.float32)
    distances += np.maximum.outer(handicap, handicap)
    for place, others in enumerate(company_of(tracks)):
        distances[place, others] = _APART
    tree = linkage(squareform(distances.clip(0), checks=False), "average")
    numbers: dict[int, int] = {}
    return [numbers.setdefault(group, len(numbers) + 1) for group in fcluster(tree, 1 - MATCH, "distance").tolist()]
