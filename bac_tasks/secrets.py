"""Keeps keys and tokens out of all that a run writes."""

import os
import re
from collections.abc import Mapping
from typing import Any

_HIDDEN = "[hidden]"
_PLACEHOLDERS = {"dummy", "empty", "false", "none", "test", "true", "unused"}
_SECRET_NAME = re.compile(r"(?:key|token|secret|password|passwd|credentials?|auth|authorization|headers?)$", re.I)
_SECRET_SHAPE = re.compile(
    r"(?<=://)[^/\s@]+(?=@)"  # a URL's user and password
    r"|(?<=[\w/]\?)\w+=[^\s'\"]+"  # a URL's query
    r"|\b(?:sk-|hf_|AIza)[\w*-]{12,}"
    r"|(?<=Bearer )[^\s'\"]+"
)


class Secrets:
    """Knows the secrets in the environment and in a model's arguments. Servers quote them back in errors."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        # Short values in the environment are mostly switches, and placeholders would match ordinary words.
        values = {value for name, value in os.environ.items() if _SECRET_NAME.search(name) and len(value) >= 8}
        values |= {str(value) for name, value in arguments.items() if _SECRET_NAME.search(name) and len(str(value)) > 3}
        self._values = sorted((value for value in values if value.lower() not in _PLACEHOLDERS), key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, _HIDDEN)
        return _SECRET_SHAPE.sub(_HIDDEN, text)

    def hide_in(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        def shown(name: str, value: Any) -> Any:
            if _SECRET_NAME.search(name):
                return _HIDDEN
            if isinstance(value, Mapping):
                return self.hide_in(value)
            if isinstance(value, list | tuple):
                return [shown(name, part) for part in value]
            return value if isinstance(value, bool | int | float | None) else self.hide(str(value))

        return {name: shown(name, value) for name, value in settings.items()}
