"""Finds the JSON in a reply that may have a fence or a few words around it."""

import json
from typing import Any


def json_object_in(text: str) -> dict[str, Any] | None:
    """What lies between the outermost braces, if that is one object."""
    try:
        return json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False)
    except (ValueError, RecursionError):
        return None
