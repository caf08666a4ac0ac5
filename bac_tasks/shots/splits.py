"""Holds shots out: whole movies or, where there is only one, its last scenes."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..errors import BacError
from ..storage import digest

TEST_REJECTED = "test_rejected"  # shots of the test split that are not good enough for a benchmark


def sliding_split(split: str) -> str:
    """Holds windows at even steps over the videos of `split`, which say nothing of when its events are."""
    return f"{split}_sliding"


class Placed(NamedTuple):
    """What splitting needs to know of a shot."""

    id: str
    movie: str
    clip: str
    start: float
    end: float
    people: frozenset[str]


class HeldOut(NamedTuple):
    by: Literal["movie", "scene"]
    shots: frozenset[str]  # their ids


def check_test_share(share: float) -> None:
    """Before the work, since shots are dealt to splits only at its end."""
    if not 0 <= share <= 1:
        raise BacError(f"the test share must be from 0 to 1, not {share}")


def hold_out(shots: Sequence[Placed], share: float, seed: int = 0) -> HeldOut:
    """About `share` of the shots. Unless that is 0 or 1, neither side is empty if there are two shots."""
    sizes = Counter(shot.movie for shot in shots)
    if share in (0, 1) or len(shots) < 2:
        return HeldOut("movie", frozenset(shot.id for shot in shots if share))
    wanted = share * len(shots)
    if len(sizes) == 1:
        return HeldOut("scene", frozenset(shot.id for shot in _last_scenes(shots, wanted)))
    movies, held = set[str](), 0
    for movie in sorted(sizes, key=lambda movie: digest([seed, movie])):
        if abs(held + sizes[movie] - wanted) < abs(held - wanted) and len(movies) < len(sizes) - 1:
            movies.add(movie)
            held += sizes[movie]
    movies = movies or {min(sorted(sizes), key=sizes.__getitem__)}
    return HeldOut("movie", frozenset(shot.id for shot in shots if shot.movie in movies))


def _last_scenes(shots: Sequence[Placed], wanted: float) -> Sequence[Placed]:
    """One border, so that at most one scene can straddle it, at the likeliest change of scene near the wanted place."""
    ordered = sorted(shots, key=lambda shot: (shot.clip, shot.start))
    between_clips = [at for at in range(1, len(ordered)) if ordered[at].clip != ordered[at - 1].clip]
    borders = between_clips or range(1, len(ordered))

    def miss(at: int) -> float:
        return abs(len(ordered) - at - wanted)

    def merit(at: int) -> tuple[bool, float, float]:
        # Two shots either side, since the people of a dialogue take turns.
        before, after = ({p for shot in side for p in shot.people} for side in (ordered[:at][-2:], ordered[at:][:2]))
        return before.isdisjoint(after), 0 if between_clips else ordered[at].start - ordered[at - 1].end, -miss(at)

    near = [at for at in borders if miss(at) <= min(wanted, len(ordered) - wanted) / 4]
    return ordered[max(near, key=merit) if near else min(borders, key=miss) :]
