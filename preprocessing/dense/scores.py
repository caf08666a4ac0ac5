"""Scores files of timed captions against their labels."""

from pathlib import Path
from typing import NamedTuple

from bac_tasks.dense.scoring import mean_scores, score_video
from bac_tasks.errors import BacError
from bac_tasks.scoring.overlap import OverlapScorer

from . import soccernet
from .timelines import paired, read_timelines


class DenseScores(NamedTuple):
    scores: dict[str, float]  # under the official evaluator's names, and on its scale
    scored: list[str]  # games or videos
    without_predictions: list[str]  # which are left out
    without_labels: list[str]


def score_files(labels: Path, predictions: Path, *, meteor: bool = True) -> DenseScores:
    """Each is a file, a folder or a zip. Games that only one of them has are listed, and not scored."""
    true, said = read_timelines(labels, soccernet.LABELS), read_timelines(predictions, soccernet.PREDICTIONS)
    names = paired(true, list(said), predictions)
    if not any(events for name in names.values() for events in true[name].values()):
        raise BacError(f"{labels}: has no event that is scored, for what {predictions} holds")
    with OverlapScorer(meteor=meteor) as scorer:
        halves = [
            score_video(said[name].get(half, []), true[theirs].get(half, []), scorer)
            for name, theirs in sorted(names.items())
            for half in sorted({*said[name], *true[theirs]})
        ]
    scores = mean_scores({name: half[name] for name in halves[-1]} for half in halves)  # METEOR may have stopped
    return DenseScores(
        scores, sorted(names.values()), sorted(true.keys() - names.values()), sorted(said.keys() - names)
    )
