"""From the captions of overlapping windows to one caption for each event."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from ..scoring.tokens import tokenize

Share = Annotated[float, Field(ge=0, le=1)]


class Candidate(NamedTuple):
    source: str  # a model, with a size of window
    step: int  # which of that source's windows
    time: float  # the window's centre
    text: str  # "" if the model saw nothing happen
    confidence: float
    match: float | None  # how well the scorers find that the text fits the window


class Selection(BaseModel):
    """The settings that `bac dense tune` searches, as a file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: str = "bac-dense-settings"
    version: int = 1
    least_match: Share = 0.875
    least_confidence: Share = 0
    likeness: float = Field(default=0.9, gt=0)  # from which two captions are the same; above 1, none are
    moment: float = Field(default=8, ge=0)  # seconds within which only the best caption stays
    weights: dict[str, Annotated[float, Field(ge=0)]] = {}  # by source; 1 unless given


class Chosen(NamedTuple):
    best: Candidate
    rivals: list[Candidate]  # that it beat, the strongest first


def select(candidates: Iterable[Candidate], settings: Selection) -> list[Chosen]:
    """In order of time. Background goes first, or it would lengthen the runs and move their middles."""
    sources = defaultdict(list)
    for candidate in sorted(candidates):
        is_background = not candidate.text or (candidate.match is not None and candidate.match < settings.least_match)
        if not is_background and settings.weights.get(candidate.source, 1):
            sources[candidate.source].append(candidate)
    middles = (run[(len(run) - 1) // 2] for theirs in sources.values() for run in _runs(theirs, settings.likeness))
    return _best_of_moments([middle for middle in middles if middle.confidence >= settings.least_confidence], settings)


def _runs(candidates: Sequence[Candidate], likeness: float) -> Iterator[Sequence[Candidate]]:
    start = 0
    for place, candidate in enumerate(candidates):
        following = candidates[place + 1] if place + 1 < len(candidates) else None
        if not following or following.step > candidate.step + 1 or _likeness(candidate.text, following.text) < likeness:
            yield candidates[start : place + 1]
            start = place + 1


@lru_cache(1 << 16)
def _likeness(one: str, other: str) -> float:
    """Of the words in their order, since "from left to right" has the words of its opposite."""
    return 1 if one == other else SequenceMatcher(None, tokenize(one), tokenize(other), autojunk=False).ratio()


def _best_of_moments(candidates: Sequence[Candidate], settings: Selection) -> list[Chosen]:
    times: list[float] = []
    chosen: dict[float, Chosen] = {}
    for candidate in sorted(
        candidates, key=lambda candidate: -candidate.confidence * settings.weights.get(candidate.source, 1)
    ):
        time, reach = candidate.time, settings.moment
        if near := times[bisect_left(times, time - reach) : bisect_right(times, time + reach)]:
            chosen[min(near, key=lambda other: abs(other - time))].rivals.append(candidate)
        else:
            insort(times, time)
            chosen[time] = Chosen(candidate, [])
    return [chosen[time] for time in times]
