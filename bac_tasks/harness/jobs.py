"""The asks of a run, gathered shot by shot across its tasks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..grounding import Decoding
from ..models import Request
from .task import BacTask


class Job(NamedTuple):
    task: str
    number: int  # lmms-eval's doc_id


def by_shot(jobs: Iterable[Job], tasks: Mapping[str, BacTask]) -> list[list[Job]]:
    """In an order that is the same on every rank."""
    shots = defaultdict(list)
    for job in sorted(set(jobs)):
        shots[tasks[job.task].asks[job.number].view.shot.id].append(job)
    return list(shots.values())


def requests_for(shot: Sequence[Job], tasks: Mapping[str, BacTask], *, ranked: bool = False) -> list[Request]:
    """One shot's requests. Groundings that draw the same thing share their pictures.

    If `ranked`, questions are to be answered by the likelihood of their options.
    """
    drawn = {}
    requests = []
    for job in shot:
        task = tasks[job.task]
        view, text, _, question, _ = task.asks[job.number]
        look = id(task.shots), view.look
        if look not in drawn:
            drawn[look] = view.pictures(task.shots.images(view.shot))
        if ranked and question:
            requests.append(Request(drawn[look], text, Decoding(), choices=view.options))
        else:
            requests.append(Request(drawn[look], text, task.decoding))
    return requests
