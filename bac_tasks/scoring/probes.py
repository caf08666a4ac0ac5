"""Asks a question again under changed labels, or without the frames, to see what the answer rests on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from ..grounding import GroundedShot
from ..models.interface import Reply
from ..reasoning import without_thoughts
from ..shots import UNIDENTIFIED, Question
from .captions import labels_in
from .qa import QuestionResult, score_question
from .statistics import Estimate, mean, named_partial


class ProbeResult(QuestionResult, frozen=True):
    probe: str  # original, blind, permuted or removed
    labels: int  # how many the model was shown
    person: str | None  # the answer, as the label that this person has in the original question
    undefined: list[str]  # on the original: the probes that cannot be made of it


def probes_of(view: GroundedShot) -> Iterator[tuple[Question, str, GroundedShot]]:
    """Each question of a shot as it is, and under each probe that is defined for it."""
    names = list(view.labels)
    # A rotation moves every label. It is the same for all of a shot's questions, which so share their frames.
    turn = Random(view.shot.id).randrange(1, max(2, len(names)))
    views = {"original": view, "blind": view.without_frames(), "permuted": view.relabelled(names[turn:] + names[:turn])}
    without = {gone: view.relabelled([name for name in names if name != gone]) for gone in names}
    for question in view.shot.questions:
        for kind in (*views, "removed"):
            if kind not in _undefined(view, question):
                yield question, kind, views.get(kind) or without[question.answer]


def score_probe(kind: str, view: GroundedShot, question: Question, reply: Reply) -> ProbeResult:
    result, usual = score_question(view, question, reply), view.relabelled(view.shot.boxed_subjects())
    people = {label: usual.labels[name] for name, label in view.labels.items()}
    return ProbeResult(
        **result.model_dump(),
        probe=kind,
        labels=len(view.labels),
        person=people.get(result.answer or "", result.answer),
        undefined=_undefined(view, question) if kind == "original" else [],
    )


def _undefined(view: GroundedShot, question: Question) -> list[str]:
    named_in_it = {mention.name for mention in view.mentions(question.text)}
    reasons = {"permuted": len(view.labels) < 2, "removed": question.answer in (UNIDENTIFIED, *named_in_it)}
    return [kind for kind, applies in reasons.items() if applies]


def probe_metrics(results: Sequence[ProbeResult]) -> dict[str, Estimate]:
    """Percentages with errors clustered by shot, and counts of the probes that were undefined."""
    questions: dict[tuple[str, str], dict[str, ProbeResult]] = defaultdict(dict)
    for result in results:
        questions[result.shot, result.question][result.probe] = result

    def pairs(kind: str) -> list[tuple[ProbeResult, ProbeResult]]:
        both = [(asked["original"], asked[kind]) for asked in questions.values() if {"original", kind} <= asked.keys()]
        return [pair for pair in both if not any(result.failure for result in pair)]

    def share(values: Sequence[tuple[ProbeResult, float]]) -> Estimate:
        return mean([value for _, value in values], [result.shot for result, _ in values]).scaled(100)

    def right(result: ProbeResult) -> bool:
        return result.outcome == "right"

    def names_someone(result: ProbeResult) -> bool:
        """Even with a label that the shot no longer has, which is an invalid reply."""
        return result.answer != UNIDENTIFIED and bool(result.answer or labels_in(without_thoughts(result.reply)))

    permuted, removed, blind = pairs("permuted"), pairs("removed"), pairs("blind")
    with_labels, without = ([new for _, new in removed if bool(new.labels) == some] for some in (True, False))
    metrics = {
        "probe_original": share([(old, right(old)) for old, _ in blind]),
        "probe_blind": share([(new, right(new)) for _, new in blind]),
        "probe_gain_from_seeing": share([(old, right(old) - right(new)) for old, new in blind]),
        "probe_permuted": share([(new, right(new)) for _, new in permuted]),
        "probe_consistency": share([(new, bool(new.person) and new.person == old.person) for old, new in permuted]),
        "probe_follows": share([(new, right(old) and right(new)) for old, new in permuted if old.gold != UNIDENTIFIED]),
        "probe_removed": share([(new, right(new)) for new in with_labels]),
        "probe_over_assignment": share([(new, names_someone(new)) for new in with_labels]),
        "probe_removed_last_label": share([(new, right(new)) for new in without if not new.probabilities]),
        "probe_invalid": share([(r, r.outcome == "invalid") for r in results if not r.failure]),
    }
    metrics = named_partial(metrics, any(result.failure for result in results))
    for kind in ("permuted", "removed"):
        skipped = sum(kind in result.undefined for result in results)
        metrics[f"probe_skipped_{kind}"] = Estimate(value=skipped, stderr=None, count=len(questions))
    return metrics
