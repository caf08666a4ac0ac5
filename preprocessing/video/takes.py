"""Gathers frames into shots. A shot's end is not known until it comes, so an even sample of its frames is held."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .reader import VideoFrame

FRAMES_A_SHOT = 8
_MOST_HELD = 64


class Take(NamedTuple):
    """A shot as it was cut, before anyone in it is known."""

    number: int
    held: list[VideoFrame]  # the first, the last, and others at most a 31st of the shot apart
    end: float
    damaged: bool

    @property
    def start(self) -> float:
        return self.held[0].time

    def chosen(self) -> list[VideoFrame]:
        """The frames nearest to evenly spaced times, with both ends, and none twice. All, if there are too few."""
        if len(self.held) <= FRAMES_A_SHOT:
            return self.held
        times = np.array([frame.time for frame in self.held])
        places: list[int] = []
        for order, wanted in enumerate(np.linspace(times[0], times[-1], FRAMES_A_SHOT)):
            first, stop = places[-1] + 1 if places else 0, len(times) - (FRAMES_A_SHOT - 1 - order)
            places.append(first + int(np.abs(times[first:stop] - wanted).argmin()))
        return [self.held[place] for place in places]


def takes_of(marked: Iterable[tuple[VideoFrame, bool]], longest: float | None = None) -> Iterator[Take]:
    """`marked` says of each frame whether a cut comes before it. A shot over `longest` seconds comes in parts."""
    number, held, damaged = 0, list[VideoFrame](), False
    for frame, is_cut in marked:
        if held and (is_cut or (longest and frame.time - held[0].time >= longest)):
            # Parting a long shot in the middle leaves no scrap at its end.
            rest = [] if is_cut else held[(len(held) + 1) // 2 :]
            yield Take(number, held[: len(held) - len(rest)], (rest[0] if rest else frame).time, damaged)
            number, held, damaged = number + 1, rest, damaged and bool(rest)
        held.append(frame)
        damaged |= frame.damaged
        if len(held) > _MOST_HELD:
            del held[min(range(1, _MOST_HELD), key=lambda place: held[place + 1].time - held[place - 1].time)]
    if held:
        yield Take(number, held, held[-1].time + held[-1].duration, damaged)
