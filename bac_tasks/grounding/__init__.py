"""What a model sees: a Shot and a grounding, turned into images and text."""

from .groundings import ALL_GROUNDINGS, DEFAULT_GROUNDING, GROUNDINGS, Grounding, grounding_named
from .protocol import Decoding, Protocol, load_protocol
from .view import GroundedShot, Picture, ground

__all__ = [
    "ALL_GROUNDINGS",
    "DEFAULT_GROUNDING",
    "GROUNDINGS",
    "Decoding",
    "GroundedShot",
    "Grounding",
    "Picture",
    "Protocol",
    "ground",
    "grounding_named",
    "load_protocol",
]
