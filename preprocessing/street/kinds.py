"""What each dataset's classes are called in a caption."""

import re

_WORDS = {
    None: {"rack", "static"},
    "pedestrian": {"pedestrian", "ped", "person", "human"},
    "truck": {"truck", "bus", "lorry", "trailer", "construction"},
    "bike": {"bike", "cyclist", "bicycle", "bicyclist", "motorcycle", "motorcyclist", "motorbike", "scooter"},
    "car": {"car", "van", "suv", "vehicle"},
}


def kind_of(name: str) -> str | None:
    """By its words, since a class may be a path such as `vehicle.bus.rigid`."""
    words = re.findall(r"[a-z]+", name.lower())
    return next((kind for kind, known in _WORDS.items() if not known.isdisjoint(words)), None)
