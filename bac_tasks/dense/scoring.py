"""Scores timed captions by the rules of SoccerNet's evaluator, version 0.2.0, under its names and on its scale."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..scoring.overlap import OverlapScorer
from ..shots import Event

WINDOW = 30  # seconds; a caption and an event match if they are less far apart
_NO_REFERENCE = "qzxqzxqzxqzx"  # where the official evaluator draws random letters
_OFFICIAL = {
    **{f"bleu{n}": f"Bleu_{n}" for n in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE_L",
    "cider": "CIDEr",
}
# The metrics of `bac_dense`, which are these times 100.
TASK_METRICS = {
    **{f"dense_{ours}": official for ours, official in _OFFICIAL.items() if not re.fullmatch("bleu[123]", ours)},
    "dense_precision": "Precision",
    "dense_recall": "Recall",
    "dense_soda_meteor": "SODA_METEOR_f1",
    "dense_soda_rouge_l": "SODA_ROUGE_L_f1",
}


class Pair(NamedTuple):
    caption: int
    event: int
    overlap: float  # of their windows, over their union


def scored_texts(texts: Iterable[str]) -> set[str]:
    """As `score_video` gives them to its scorer."""
    return {_NO_REFERENCE, *map(_ascii, texts)}


def score_video(captions: Sequence[Event], events: Sequence[Event], scorer: OverlapScorer) -> dict[str, float]:
    """One video, or one half of a game. What cannot be told, such as recall without events, is NaN."""
    captions, events = (sorted(side, key=lambda event: int(event.time)) for side in (captions, events))
    pairs = _pairs(captions, events)
    unmatched = sorted(set(range(len(captions))) - {pair.caption for pair in pairs})
    said = [_ascii(captions[place].text) for place in (*(pair.caption for pair in pairs), *unmatched)]
    overlaps = scorer.score(
        said, [_ascii(events[pair.event].text) for pair in pairs] + [_NO_REFERENCE] * len(unmatched)
    )
    names = [name for name in _OFFICIAL if name in scorer.metrics]
    scores = {_OFFICIAL[name]: (overlaps[name].corpus.value or 0) / 100 if name in overlaps else 0 for name in names}
    scores["Recall"] = len({pair.event for pair in pairs}) / len(events) if events else np.nan
    scores["Precision"] = 1 - len(unmatched) / len(captions) if captions else 0
    for name in names:
        # The official SODA weighs CIDEr's words over copies of one reference, which leaves them no weight.
        each = overlaps[name].each if name in overlaps and name != "cider" else [0.0] * len(pairs)
        total = best_alignment(pairs, [score / 100 for score in each[: len(pairs)]])
        start = f"SODA_{_OFFICIAL[name]}"
        scores[f"{start}_precision"] = total / len(captions) if captions else 0
        scores[f"{start}_recall"] = total / len(events) if events else np.nan
        scores[f"{start}_f1"] = 2 * total / (len(captions) + len(events) or 1)
    return scores if captions or events else dict.fromkeys(scores, np.nan)


def mean_scores(videos: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Each video counts the same."""
    rows = list(videos)
    names = [name for name in (rows[0] if rows else ()) if all(name in row for row in rows)]  # METEOR may have stopped
    known = {name: [row[name] for row in rows if not np.isnan(row[name])] for name in names}
    return {name: float(np.mean(values)) if values else np.nan for name, values in known.items()}


def best_alignment(pairs: Sequence[Pair], scores: Sequence[float]) -> float:
    """SODA's: the highest sum of overlap times score, over pairs that keep both orders and use nothing twice."""
    best = np.zeros(max((pair.event for pair in pairs), default=0) + 2)  # with the first so many events
    # A caption's later events come first, so that it cannot build on its own pairs.
    for pair, score in sorted(zip(pairs, scores, strict=True), key=lambda entry: (entry[0].caption, -entry[0].event)):
        np.maximum(best[pair.event + 1 :], best[pair.event] + pair.overlap * score, out=best[pair.event + 1 :])
    return float(best[-1])


def _pairs(captions: Sequence[Event], events: Sequence[Event]) -> list[Pair]:
    """The official format has whole seconds."""
    times, pairs = [int(event.time) for event in events], []
    for place, caption in enumerate(captions):
        time = int(caption.time)
        for event in range(bisect_right(times, time - WINDOW), bisect_left(times, time + WINDOW)):
            gap = abs(times[event] - time)
            pairs.append(Pair(place, event, (WINDOW - gap) / (WINDOW + gap)))
    return pairs


def _ascii(text: str) -> str:
    return re.sub(r"[^\0-\x7f]", " ", text)
