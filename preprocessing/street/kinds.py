"""What each dataset's classes are called in a caption."""

import re

_WORDS = {
    None: r"rack|static|movable|tram|train|animal|sign",
    "truck": r"truck|bus|lorry|trailer|construction$|other.vehicle",
    "pedestrian": r"pedestrian|person|human",
    "bike": r"cycl|bike",
    "car": r"car|van|vehicle",
}


def kind_of(name: str) -> str | None:
    return next((kind for kind, words in _WORDS.items() if re.search(words, name.lower())), None)
