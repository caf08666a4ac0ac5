"""Between the protocol's decoding settings and lmms-eval's `generation_kwargs`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from ..errors import BacError, invalid_fields
from ..grounding import Decoding


def generation_kwargs(decoding: Decoding) -> dict[str, Any]:
    """Only settings that stock backends know. Without an `until`, lmms-eval would cut at the first blank line."""
    settings = {
        "max_new_tokens": decoding.max_new_tokens,
        "temperature": decoding.temperature,
        "do_sample": decoding.temperature > 0,
        "until": list(decoding.until),
    }
    if decoding.temperature:
        settings |= {"top_p": decoding.top_p, "seed": decoding.seed}
        settings |= {"top_k": decoding.top_k} if decoding.top_k else {}
    return settings


def with_overrides(decoding: Decoding, overrides: Mapping[str, Any]) -> Decoding:
    """`decoding` as `--gen_kwargs` changes it."""
    settings = {name: value for name, value in overrides.items() if name in Decoding.model_fields and value is not None}
    if overrides.get("do_sample") is False:
        settings["temperature"] = 0
    try:
        decoding = Decoding(**decoding.model_dump() | settings)
    except ValidationError as error:
        raise BacError(f"--gen_kwargs: {invalid_fields(error)}") from error
    if overrides.get("do_sample") and not decoding.temperature:
        raise BacError("--gen_kwargs: to sample, set a temperature above 0")
    return decoding


def unknown_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """What `overrides` ask for that a Decoding cannot say."""
    for name in overrides.keys() - Decoding.model_fields.keys():
        if meant := get_close_matches(name, ("max_new_tokens", "temperature"), 1, 0.8):
            raise BacError(f"--gen_kwargs: backends would ignore {name}; is it {meant[0]}?")
    neutral = {"num_beams": 1, "repetition_penalty": 1}
    return {
        name: value
        for name, value in overrides.items()
        if name not in (*Decoding.model_fields, "do_sample") and value is not None and value != neutral.get(name)
    }
