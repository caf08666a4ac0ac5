"""Blind baselines: what can be scored without weights and without looking. They are the floor of any comparison."""

from collections.abc import Callable
from random import Random

from ..grounding import GroundedShot
from ..shots import UNIDENTIFIED

Rule = Callable[[GroundedShot, Random], str]


def _largest_face(view: GroundedShot, _: Random) -> str:
    # Ties go by name, so that no relabelling changes who is chosen.
    largest = max(sorted(view.labels), key=view.shot.mean_area, default="")
    return view.labels.get(largest, UNIDENTIFIED)


BASELINES: dict[str, Rule] = {
    "bac_always_unidentified": lambda view, random: UNIDENTIFIED,
    "bac_always_p1": lambda view, random: "P1",
    "bac_largest_face": _largest_face,
    "bac_random": lambda view, random: random.choice(view.options),
}


def blind_caption(answer: str) -> str:
    return f"{'Someone' if answer == UNIDENTIFIED else answer} is in the shot."
