"""Tells a model's reasoning from its answer."""

import re

_TAGS = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<analysis>", "</analysis>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final"),
)
THOUGHT_TAGS = frozenset(tag for pair in _TAGS for tag in pair)
_OPENING = "|".join(re.escape(opening) for opening, _ in _TAGS)
_CLOSING = "|".join(re.escape(closing) for _, closing in _TAGS)
_TAG = re.compile(f"(?P<opening>{_OPENING})|{_CLOSING}", re.IGNORECASE)


def has_thought(text: str) -> bool:
    return bool(_TAG.search(text))


def ends_mid_thought(text: str) -> bool:
    tags = list(_TAG.finditer(text))
    return bool(tags and tags[-1]["opening"])


def trailing_opening_tag(prompt: str) -> str:
    """The tag with which a chat template starts the model's thought for it, or ""."""
    return next((opening for opening, _ in _TAGS if prompt.rstrip().endswith(opening)), "")


def without_thoughts(text: str) -> str:
    """What is said outside any thought. A closing tag alone ends a thought that the prompt opened."""
    said, start, thinking = "", 0, False
    for tag in _TAG.finditer(text):
        if not thinking:
            said = f"{said}{text[start : tag.start()]}\n" if tag["opening"] else ""
        thinking, start = bool(tag["opening"]), tag.end()
    return (said if thinking else said + text[start:]).strip()
