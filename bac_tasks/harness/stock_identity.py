"""As much as can be known of which model a stock backend runs."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from ..models.weights import folder_digest

# Settings that change how a backend gets its replies, but not what they say.
_OPERATIONAL = re.compile(
    r"max_retries|retry_\w+|timeout|num_concurrent|num_cpus|adaptive_\w+|prefix_\w+|\w*batch_size\w*|work_dir"
    r"|\w*api_key|\w+_token|token"
)


def without_operational(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not _OPERATIONAL.fullmatch(name)}


def describe(backend: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    settings = {name: v for name, v in vars(backend).items() if isinstance(v, str | int | float) and name[0] != "_"}
    facts = without_operational(settings)
    if server := getattr(getattr(backend, "client", None), "base_url", None):
        facts["server"] = str(server)
        return facts
    named = [arguments.get("pretrained"), arguments.get("model"), settings.get("model")]
    named.append(getattr(getattr(backend, "_config", None), "name_or_path", None))
    if name := next((name for name in named if name and isinstance(name, str)), None):
        facts["weights"] = _weights(name, arguments.get("revision"))
    return facts


def _weights(name: str, revision: Any) -> str:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder_digest(folder)
    is_hub_id = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)
    config = is_hub_id and try_to_load_from_cache(name, "config.json", revision=revision and str(revision))
    return f"{name}@{Path(config).parent.name}" if isinstance(config, str) else name
