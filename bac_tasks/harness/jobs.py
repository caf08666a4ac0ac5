"""The questions of a run, gathered shot by shot across its tasks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..models import Request
from .qa_task import QaTask


class Job(NamedTuple):
    task: str
    number: int  # lmms-eval's doc_id


def by_shot(jobs: Iterable[Job], tasks: Mapping[str, QaTask]) -> list[list[Job]]:
    """In an order that is the same on every rank."""
    shots = defaultdict(list)
    for job in sorted(set(jobs), key=lambda job: (job.number, job.task)):
        view, _ = tasks[job.task].questions[job.number]
        shots[view.shot.id].append(job)
    return list(shots.values())


def requests_for(shot: Sequence[Job], tasks: Mapping[str, QaTask]) -> list[Request]:
    """One shot's requests. Groundings that draw the same thing share their pictures."""
    drawn = {}
    requests = []
    for job in shot:
        task = tasks[job.task]
        view, question = task.questions[job.number]
        look = id(task.shots), view.grounding.drawn, view.protocol
        if look not in drawn:
            drawn[look] = view.pictures(task.shots.images(view.shot))
        requests.append(Request(drawn[look], view.prompt(question), task.decoding))
    return requests
