"""Scores questions, and sums them up as the paper does."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ..grounding import GroundedShot
from ..models.interface import Reply
from ..shots import QUESTION_TYPES, UNIDENTIFIED, Question
from .answers import parse_answer
from .statistics import Estimate, mean, mean_of_groups, named_partial, spearman

SMALL_FACE, LARGE_FACE = 4_000, 270_000  # square pixels of the source frame


class QuestionResult(BaseModel, frozen=True):
    shot: str
    movie: str
    question: str  # its id within the shot
    questions_in_shot: int
    type: str
    gold: str
    face_area: float | None  # of the gold person
    reply: str
    answer: str | None
    outcome: Literal["right", "wrong", "invalid", "failed"]
    failure: str | None = None
    clipped: bool = False  # the reply was stopped at its token limit
    probabilities: dict[str, float] = {}  # of each option, if it was answered by likelihood


def score_question(view: GroundedShot, question: Question, reply: Reply) -> QuestionResult:
    shot, gold = view.shot, view.gold(question)
    asked = view.with_labels(question.text)
    answer = None if reply.failure else parse_answer(reply.text, view.labels.values(), asked, clipped=reply.clipped)
    return QuestionResult(
        shot=shot.id,
        movie=shot.movie,
        question=question.id,
        questions_in_shot=len(shot.questions),
        type=question.type,
        gold=gold,
        face_area=None if gold == UNIDENTIFIED else shot.mean_area(question.answer),
        reply=reply.text,
        answer=answer,
        outcome="failed" if reply.failure else "invalid" if answer is None else "right" if answer == gold else "wrong",
        failure=reply.failure,
        clipped=reply.clipped,
        probabilities=reply.probabilities,
    )


def qa_metrics(results: Sequence[QuestionResult]) -> dict[str, Estimate]:
    """Percentages, and one correlation, with errors clustered by shot."""
    scored = [result for result in results if result.outcome != "failed"]
    shots = [result.shot for result in scored]
    right = np.array([result.outcome == "right" for result in scored], bool)
    named = np.array([result.gold != UNIDENTIFIED for result in scored], bool)
    types = np.array([re.sub(r"\W+", "_", result.type) for result in scored], str)
    area = np.array([result.face_area for result in scored], float)  # NaN, and so in no bin, for UNIDENTIFIED
    shares = {
        "qa_overall": mean(right, shots),
        "qa_named": mean(right, shots, named),
        "qa_unid": mean(right, shots, ~named),
        "qa_mean": mean_of_groups(right, shots, [named, ~named]),
        "qa_clip": _whole_shots_right(scored),
        "qa_invalid": mean([result.outcome == "invalid" for result in scored], shots),
        **{f"qa_type_{kind}": mean(right, shots, types == kind) for kind in dict.fromkeys((*QUESTION_TYPES, *types))},
        "qa_face_small": mean(right, shots, area < SMALL_FACE),
        "qa_face_medium": mean(right, shots, (area >= SMALL_FACE) & (area <= LARGE_FACE)),
        "qa_face_large": mean(right, shots, area > LARGE_FACE),
    }
    metrics = {name: share.scaled(100) for name, share in shares.items()}
    metrics["qa_face_spearman"] = spearman(area[named], right[named], np.array(shots, str)[named].tolist())
    return named_partial(metrics, len(scored) < len(results))


def _whole_shots_right(scored: Sequence[QuestionResult]) -> Estimate:
    by_shot = defaultdict(list)
    for result in scored:
        by_shot[result.shot].append(result)
    whole = {shot: asked for shot, asked in by_shot.items() if len(asked) == asked[0].questions_in_shot}
    return mean([all(result.outcome == "right" for result in asked) for asked in whole.values()], list(whole))
