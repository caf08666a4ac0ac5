"""What may be said of a model in public. A folder's path, a server's address and a key may not."""

import re
from collections.abc import Mapping
from typing import Any

from bac_tasks.runs import ModelInfo
from bac_tasks.runs.arguments import without_operational

LOCAL, HIDDEN = "FOLDER", "TEXT"
_NAMES_WEIGHTS = ("adapter", "pretrained", "model", "model_version")
_SAFE_TEXT = ("revision", "adapter_revision", "dtype", "answers", "attn_implementation", "quantization")
_WHERE = re.compile(r"\w*(url|endpoint|_dir|device|device_map|cache_gb|revision)|trust_remote_code")
_PLAIN_NAME = re.compile(r"\w[\w.:-]*(/\w[\w.:-]*)?")
_HUB_COMMIT = re.compile(r"([\w.-]+/[\w.-]+)@\w+(/.+)?")


def hub_id(identity: object) -> str | None:
    """Of weights that came from the Hub. A folder's identity is a digest."""
    found = _HUB_COMMIT.fullmatch(str(identity))
    return found and found[1] + (found[2] or "")


def is_public(name: str, loaded: Mapping[str, Any]) -> bool:
    """`runs/adapter` could be a folder or a Hub id, so it takes the backend's word that it was no folder."""
    if name in (hub_id(loaded.get("weights")), hub_id(loaded.get("adapter"))):
        return True
    is_remote = loaded.get("weights", name) == name and not loaded.get("adapter")
    return is_remote and bool(_PLAIN_NAME.fullmatch(name)) and not re.match(r"\w:", name)


def last_part(name: str) -> str:
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1]


def model_name(model: ModelInfo) -> str:
    given = [last_part(str(model.arguments[name])) for name in _NAMES_WEIGHTS if model.arguments.get(name)]
    if not given:
        return re.sub(r"^bac_(\d)b$", r"BAC-\1B", model.backend)
    base = last_part(hub_id(model.loaded.get("weights")) or given[-1])
    return f"{base} + {given[0]}" if model.arguments.get("adapter") and base != given[0] else given[0]


def behaviour(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that say how a model is asked, and not which it is or where it runs."""
    kept = without_operational(arguments).items()
    return {name: value for name, value in kept if name not in _NAMES_WEIGHTS and not _WHERE.fullmatch(name)}


def public_arguments(model: ModelInfo) -> dict[str, bool | int | float | str]:
    """Numbers and switches, and only such text as is known to be harmless. Other text that matters leaves a mark."""
    kept: dict[str, bool | int | float | str] = {}
    for name, value in model.arguments.items():
        if isinstance(value, bool | int | float) or (name in _SAFE_TEXT and _PLAIN_NAME.fullmatch(str(value))):
            kept[name] = value
        elif name in _NAMES_WEIGHTS:
            kept[name] = value if is_public(str(value), model.loaded) else LOCAL
        elif name.endswith(("url", "endpoint")):
            kept[name] = "URL"
        elif behaviour({name: value}):
            kept[name] = HIDDEN
    return kept
