"""The ways to tell a model who is who."""

from typing import Literal, NamedTuple

from ..errors import BacError

Region = Literal["face", "person", "mask"]


class Grounding(NamedTuple):
    id: str
    drawn: Region | None  # boxed and labelled on the frames
    written: Region | None  # given as coordinates in the text


GROUNDINGS = {  # the paper's
    grounding.id: grounding
    for grounding in (
        Grounding("ftc", None, "face"),
        Grounding("fvb", "face", None),
        Grounding("pvb", "person", None),
        Grounding("fvb_ftc", "face", "face"),
        Grounding("pvb_ptc", "person", "person"),
    )
}
ALL_GROUNDINGS = GROUNDINGS | {"mask": Grounding("mask", "mask", None), "none": Grounding("none", None, None)}
DEFAULT_GROUNDING = GROUNDINGS["fvb_ftc"]


def grounding_named(name: str) -> Grounding:
    if name.lower() not in ALL_GROUNDINGS:
        raise BacError(f"there is no grounding {name!r}. Choose from {', '.join(ALL_GROUNDINGS)}.")
    return ALL_GROUNDINGS[name.lower()]
