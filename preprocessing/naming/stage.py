"""Who is in the picture, when. The face that has the picture to itself is taken for the speaker."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from bac_tasks.shots import Box, Frame, Shot

from ..faces.screen_time import spans

Who = int | str  # an anonymous person's number, or a member of the cast

_PROMINENT = 0.35  # of the largest face's area; smaller ones are background
_BRIDGED = 2.0  # seconds without a face, which do not end a turn


class Turn(NamedTuple):
    faces: frozenset[Who]
    start: float  # on a player's clock
    end: float


def who(box: Box) -> Who:
    return box.person or box.subject or ""


def prominent(frame: Frame) -> list[Box]:
    largest = max((box.area for box in frame.boxes), default=0)
    return [box for box in frame.boxes if box.area >= _PROMINENT * largest]


def in_view(shot: Shot, frame: Frame) -> frozenset[Who]:
    """With those beside them in the shot's other frames: a face that turns away has not left its neighbour alone."""
    groups, here = (set(map(who, prominent(other))) for other in shot.frames), set(map(who, prominent(frame)))
    return frozenset(here.union(*(group for group in groups if group & here)))


class Stage:
    def __init__(self, shots: Sequence[Shot], delay: float = 0) -> None:
        self.turns: list[Turn] = []
        self.together: set[frozenset[Who]] = set()  # pairs that share a frame, and so are two people
        for shot in shots:
            for start, end, frame in spans(shot):
                self.together |= set(map(frozenset, combinations(set(map(who, frame.boxes)), 2)))
                if faces := in_view(shot, frame):
                    turn = Turn(faces, start + delay, end + delay)
                    if self.turns and self.turns[-1].faces == faces and turn.start - self.turns[-1].end <= _BRIDGED:
                        turn = turn._replace(start=self.turns.pop().start)
                    self.turns.append(turn)
        self._starts = [turn.start for turn in self.turns]

    def at(self, time: float) -> Turn | None:
        place = bisect_right(self._starts, time) - 1
        return self.turns[place] if place >= 0 and time < self.turns[place].end else None

    def after(self, time: float) -> Turn | None:
        """The next turn to start."""
        place = bisect_right(self._starts, time)
        return self.turns[place] if place < len(self.turns) else None

    def before(self, turn: Turn) -> Turn | None:
        place = bisect_right(self._starts, turn.start) - 2
        return self.turns[place] if place >= 0 and turn.start - self.turns[place].end <= _BRIDGED else None
