"""As much as can be known of which model a stock backend runs."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from ..grounding import Decoding
from ..models.weights import folder_digest
from ..runs.arguments import without_operational

# By a backend's module: the sampling settings that it reads. Of other backends, none is known to be dropped.
_PASSED_ON = {
    "chat.openai": ("temperature", "top_p"),
    "simple.openai": ("temperature",),
    "chat.async_openai": ("temperature",),
    "chat.sglang": ("temperature", "top_p"),
    "simple.claude": ("temperature", "top_p"),
    "simple.gemini": ("temperature",),
}
_TAKES_NO_TEMPERATURE = {"chat.openai": "o1|o3|o4|gpt-5", "simple.openai": "o1|o3"}  # by the model's name


def ignored_settings(backend: Any, decodings: Iterable[Decoding]) -> list[str]:
    """Those that were asked for, and that the backend does not pass on."""
    modules = [kind.__module__.removeprefix("lmms_eval.models.") for kind in type(backend).__mro__]
    module, usual = next((name for name in modules if name in _PASSED_ON), ""), Decoding()
    dropped = set()
    for decoding in decodings:
        asked = {name for name in ("temperature", "top_p", "top_k") if getattr(decoding, name) != getattr(usual, name)}
        dropped |= asked - set(_PASSED_ON.get(module, asked))
        if "simple.vllm" in modules and decoding.max_new_tokens < getattr(backend, "max_new_tokens", 0):
            dropped.add("max_new_tokens")  # it takes the larger of its own and the request's
    if (names := _TAKES_NO_TEMPERATURE.get(module)) and re.search(names, getattr(backend, "model_version", "")):
        dropped.add("temperature")  # even one of 0, so it samples
    return sorted(dropped)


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
