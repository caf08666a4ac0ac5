"""Finds the JSON in a reply that may have a fence or other words around it, and quotes text for a prompt."""

import json
import re
from typing import Any

_OBJECT_START = re.compile(r'\{\s*"')
_MOST_TRIES = 100
_LONGEST_QUOTE = 4000  # characters; a caption should have some 200


def json_object_in(text: str) -> dict[str, Any] | None:
    """The last object that is not inside another, since a draft comes before the answer. None if that is broken."""
    found, at, decoder = None, 0, json.JSONDecoder(strict=False)
    for _ in range(_MOST_TRIES):
        if not (start := _OBJECT_START.search(text, at)):
            return found
        try:
            found, at = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            found, at = None, max(error.pos, start.end())
        except RecursionError:
            break
    return None


def quoted(text: str) -> str:
    """A JSON string on one line, with nothing that a tokenizer could take for the end of our turn."""
    literal = json.dumps(text[:_LONGEST_QUOTE], ensure_ascii=False)
    return re.sub(r"[<>\[\]{}\u2028\u2029\x85]", lambda match: f"\\u{ord(match[0]):04x}", literal)
