"""Reads the one answer that a reply gives. It never guesses: a reply that gives none, or two, is invalid."""

import re
from collections.abc import Collection

from ..reasoning import without_thoughts
from ..shots import UNIDENTIFIED

_LABEL = r"(?<![a-z0-9])(?:p\d+|unidentified)(?![a-z0-9])"
_ANY_LABEL = re.compile(_LABEL)
_MARKUP = re.compile(r"\\text(?:bf)?|</?(?:ref|b|strong|code|p)>|<\|\w+\|>|[*_`$“”]")
_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|\n")

# The ways to mark something as the answer, strongest first. Each captures what is marked.
_MARKED = [
    re.compile(pattern)
    for pattern in (
        r"""["']answer["']\s*:\s*(\[[^\]]{0,200}\]?|"[^"]{0,500}"?|[^,}\n]{0,200})""",
        r"<answer>([^<]{0,500})|\\boxed\{+([^}]{0,200})",
        r"\banswer(?:\s+to\s+[^.:\n]{1,200}?)?\s*(?:(?:is|would be|should be|must be)\b\s*:?|[:=])"
        r"\s*(?=([^\n]{0,300}))",
    )
]
_OR = r"\s*(?:,\s*)?(?:\band/or\b|\b(?:or|and|nor)\b|[/&|])\s*(?:(?:maybe|possibly|perhaps|else)\s+)?"
_ASIDE = r"""["'\])]*(?:\s*\([^()]{0,80}\))?"""
_HEDGE = re.compile(
    rf"""{_LABEL}{_ASIDE}(?:{_OR}|\s*,\s*(?=["']?{_LABEL}["']?\s*(?:$|[,.\]])))["'(]?(?:an?\s+)?{_LABEL}"""
)
_DENIED = re.compile(
    rf"(?:\b(?:not|neither|nor|never|except|unlike|rather than|instead of|other than|none of)|n['’]t|\bcannot)"
    rf"\s+(?:(?:be|the|an?|person|label|labell?ed|as|either|one of)\s+){{0,4}}"
    rf"{_LABEL}(?:(?:(?:\s*,\s*{_LABEL}){{0,20}}{_OR}{_LABEL})){{0,20}}"
    rf"|{_LABEL}(?:{_OR}{_LABEL})?\s+(?:(?:is|are|was|does|do|has|can)(?:\s*not|n['’]t|['’]t)|(?:has|wears) no)\b"
)
# A label that only helps to describe someone else: "behind P1", "P1's left".
_LANDMARK = re.compile(
    rf"\b(?:behind|beside|near|of|than|with|at|by|from|towards?|opposite|facing|(?:next|close|closer|closest) to)"
    rf"\s+(?:an?\s+)?{_LABEL}|{_LABEL}['’]s\b"
)
_SECOND_THOUGHTS = re.compile(r"\b(?:or|actually|wait|no,|maybe|perhaps|possibly|could|might|also|both|either)(?!\w)")
_LONGEST = 20_000  # characters outside the reasoning; the end of a longer reply is where its answer is


def parse_answer(reply: str, labels: Collection[str], question: str = "") -> str | None:
    """One of `labels`, UNIDENTIFIED, or None for an invalid reply.

    `question`, with labels for names, helps with replies that repeat it: "P1 is talking to P2".
    """
    text = _MARKUP.sub("", without_thoughts(reply)[-_LONGEST:].lower())
    asked_about = set(_ANY_LABEL.findall(question.lower()))
    found = _marked_answer(text, asked_about)
    if found is None:
        found = _opening_answer(text) or _candidates(text, asked_about)
    if len(found) != 1:
        return None
    answer = found.pop().upper()
    return answer if answer == UNIDENTIFIED or answer in labels else None


def _marked_answer(text: str, asked_about: set[str]) -> set[str] | None:
    """What the reply itself calls its answer, if it calls anything that."""
    fields, tags, phrases = (["".join(match.groups("")) for match in pattern.finditer(text)] for pattern in _MARKED)
    if fields:  # one question was asked, so fields that differ are two answers
        return set().union(*(_candidates(field, asked_about) for field in fields))
    if tags:
        return _candidates(tags[-1], asked_about)
    for phrase in reversed(phrases):
        sentence, *rest = _SENTENCE_END.split(phrase, maxsplit=1)
        if _SECOND_THOUGHTS.match("".join(rest).strip()):
            sentence = phrase
        if found := _opening_answer(sentence) or _candidates(sentence, asked_about):
            return found
    return None


def _opening_answer(text: str) -> set[str]:
    """A label that comes first and by itself, with only an explanation after it."""
    pieces = [piece.strip(" \t\r\"'[]()#>") for piece in re.split(r"[.!\n(—]|\s-\s|\b(?:because|since)\b", text)]
    pieces = [piece.rstrip(",") for piece in pieces if piece]
    alone = {piece for piece in pieces if _ANY_LABEL.fullmatch(piece)}
    is_firm = len(alone) == 1 and pieces[0] in alone and not _SECOND_THOUGHTS.search(text)
    return alone if is_firm and not _HEDGE.match(text.strip()) else set()


def _candidates(text: str, asked_about: set[str]) -> set[str]:
    """The labels that `text` offers: not those that it rules out or uses as landmarks."""
    text = _DENIED.sub(" ; ", text)
    if hedge := _HEDGE.search(text):
        return set(_ANY_LABEL.findall(hedge[0])) | set(_ANY_LABEL.findall(text))
    offered = set(_ANY_LABEL.findall(_LANDMARK.sub(" ; ", text)))
    if _SECOND_THOUGHTS.search(text):
        return offered
    if offered and offered <= asked_about:  # it repeats the question, so what it adds is its answer
        return set(_ANY_LABEL.findall(text)) - asked_about or offered
    return offered - asked_about
