"""What answers by likelihood add: whether their probabilities are honest, and what abstaining more would cost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..shots import UNIDENTIFIED
from .qa import QuestionResult
from .scales import column_means
from .statistics import Estimate, estimates

_BINS = 10


class Bin(NamedTuple):
    confidence: float
    accuracy: float
    questions: int


class Tradeoff(NamedTuple):
    """Accuracy if the answer were UNIDENTIFIED from this probability up, and else the likeliest label."""

    threshold: float
    named: float
    unid: float


def reliability(results: Sequence[QuestionResult]) -> list[Bin]:
    """Answers grouped by their probability in tenths, as percentages."""
    confidence = np.array([max(result.probabilities.values()) for result in results])
    right = np.array([result.outcome == "right" for result in results])
    tenth = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    groups = [tenth == number for number in np.unique(tenth)]
    return [Bin(float(100 * confidence[g].mean()), float(100 * right[g].mean()), int(g.sum())) for g in groups]


def tradeoff(results: Sequence[QuestionResult]) -> list[Tradeoff]:
    """From always abstaining to never. Empty unless there are questions of both kinds."""
    unidentified, named, named_right = [], 0, []
    for result in results:
        labels = dict(result.probabilities)
        doubt = labels.pop(UNIDENTIFIED)
        if result.gold == UNIDENTIFIED:
            unidentified.append(doubt)
        else:
            named += 1
            named_right += [doubt] if max(labels, key=labels.__getitem__) == result.gold else []
    if not named or not unidentified:
        return []
    thresholds = np.unique([0, *unidentified, *named_right, np.nextafter(1, 2)])
    kept, missed = (np.searchsorted(np.sort(doubts), thresholds) for doubts in (named_right, unidentified))
    points = zip(thresholds, 100 * kept / named, 100 - 100 * missed / len(unidentified), strict=True)
    return [Tradeoff(*map(float, point)) for point in points]


def confidence_columns(results: Sequence[QuestionResult]) -> dict[str, np.ndarray]:
    squared = [sum((p - (choice == r.gold)) ** 2 for choice, p in r.probabilities.items()) for r in results]
    return {"qa_confidence": np.array([max(r.probabilities.values()) for r in results]), "qa_brier": np.array(squared)}


def confidence_metrics(results: Sequence[QuestionResult]) -> dict[str, Estimate]:
    """Of results that all have probabilities."""
    shots, count = [result.shot for result in results], len(results)
    error = sum(abs(group.confidence - group.accuracy) * group.questions for group in reliability(results)) / count
    curve = tradeoff(results)
    area = float(np.trapezoid([p.unid for p in curve], [p.named for p in curve]) / 100) if curve else None
    return {
        **estimates(column_means(confidence_columns(results)), shots),
        "qa_calibration_error": Estimate(value=error, stderr=None, count=count),
        "qa_tradeoff_area": Estimate(value=area, stderr=None, count=count),
    }
