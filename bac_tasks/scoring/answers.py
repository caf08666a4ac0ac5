"""Reads the one answer that a reply gives. A reply that gives none, or two, or doubts its own, is invalid."""

import re
from collections.abc import Collection

from ..reasoning import without_thoughts
from ..shots import UNIDENTIFIED

_LABEL = r"(?<![a-z0-9])(?:p\d+|unidentified)(?![a-z0-9])"
_ANY_LABEL = re.compile(_LABEL)
_MARKUP = re.compile(r"\\text(?:bf)?|</?(?:ref|b|strong|code|p)>|<\|\w+\|>|[*_`$“”]")
_LONGEST = 20_000  # characters outside the reasoning; the end of a longer reply is where its answer is

# The ways to mark something as the answer, strongest first.
_FIELD = re.compile(r"""["']answer["']\s*:\s*(\[[^\]]{0,200}\]?|"[^"]{0,500}"?|[^,}\n]{0,200})""")
_TAG = re.compile(r"<answer>([^<]{0,500})|\\boxed\{+([^}]{0,200})")
_PHRASE = re.compile(
    r"\banswer(?:\s+to\s+[^.:\n]{1,200}?)?[ \t]*(?:(?:is|would be|should be|must be)\b[ \t]*:?|[:=\n])"
    r"\s*(?=([^\n]{0,300}))"
)

_OR = r"\s*(?:,\s*)?(?:\band/or\b|\b(?:or|and|nor)\b|[/&|])\s*(?:(?:maybe|possibly|perhaps|else)\s+)?"
_ASIDE = r"""["'\])]*(?:\s*\([^()]{0,80}\))?"""
_LISTED = rf"""\s*,\s*(?=["']?{_LABEL}["']?\s*(?:$|[,.\]]))"""
_TWO_AT_ONCE = re.compile(rf"""{_LABEL}{_ASIDE}(?:{_OR}|{_LISTED})["'(]?(?:an?\s+)?{_LABEL}""")
_SECOND_THOUGHT = re.compile(
    rf"\b(?:or|actually|wait|no,|maybe|perhaps|possibly|(?:could|might) (?:also )?be)(?!\w)[^.\n]{{0,24}}{_LABEL}"
)
_DOUBT = re.compile(r"n['’]t (?:think|know|tell|say)|\bcannot (?:tell|say|determine)|\b(?:not sure|unclear|whether)\b")
_RULED_OUT = re.compile(
    rf"(?:\b(?:not|neither|nor|never|except|unlike|rather than|instead of|other than|none of|cannot)|n['’]t)"
    rf"\s+(?:(?:be|the|an?|person|label|labell?ed|as|either|one of)\s+){{0,4}}"
    rf"{_LABEL}(?:(?:\s*,\s*{_LABEL}){{0,20}}{_OR}{_LABEL}){{0,20}}"
)
_DOES_NOT = re.compile(
    rf"{_LABEL}(?:{_OR}{_LABEL})?\s+(?:(?:is|are|was|does|do|did|has|ca)(?:n?\s*not|n['’]t)|(?:has|wears) no)\b"
)
_HAS_NO_LABEL = re.compile(r"\b(?:unlabell?ed|not labell?ed|(?:no|without an?|(?:not|n['’]t) have an?) label)\b")
# A label that only helps to describe someone else: "behind P1", "on P1's left".
_LANDMARK = re.compile(
    rf"\b(?:behind|beside|near|of|than|with|at|from|towards?|opposite|facing|(?:next|close|closer|closest) to)"
    rf"\s+(?:an?\s+)?{_LABEL}|(?<=\w )(?<!is ){_LABEL}['’]s\b"
)
_NEGATIVE_QUESTION = re.compile(r"\b(?:not|no|never|without)\b|n['’]t")
_ASKS_FOR_OBJECT = re.compile(r"\bwhom\b|\bwho (?:does|do|did) (?!not)|\b(?:at|to|with|from|towards?|of)\W*$")


def parse_answer(reply: str, labels: Collection[str], question: str = "", *, clipped: bool = False) -> str | None:
    """One of `labels`, UNIDENTIFIED, or None for an invalid reply.

    `question`, with labels for names, helps with replies that repeat it: "P1 is talking to P2".
    A `clipped` reply may have been on its way to another label, so its prose is not read.
    """
    text, question = _MARKUP.sub("", without_thoughts(reply)[-_LONGEST:].lower()), question.lower()
    found = _marked(text, question)
    if found is None:
        found = _standing_alone(text, clipped)
    if found is None:
        found = set() if clipped else _in_prose(text, question)
    if len(found) != 1:
        return None
    answer = found.pop().upper()
    return answer if answer == UNIDENTIFIED or answer in labels else None


def _labels(text: str) -> set[str]:
    return set(_ANY_LABEL.findall(text))


def _marked(text: str, question: str) -> set[str] | None:
    """What the reply itself calls its answer, if it calls anything that."""
    fields, tags = ([m[m.lastindex or 0] for m in pattern.finditer(text)] for pattern in (_FIELD, _TAG))
    if fields or tags:  # one question was asked, so fields that differ are two answers
        return set().union(*(_standing_alone(v) or _in_prose(v, question) for v in fields or tags[-1:]))
    for phrase in reversed(_PHRASE.findall(text)):
        phrase = phrase.lstrip("\"'([<-: ")
        if first := _ANY_LABEL.match(phrase):
            return _labels(phrase) if _TWO_AT_ONCE.match(phrase) or _SECOND_THOUGHT.search(phrase) else {first[0]}
        if found := _in_prose(re.split(r"[.!?;](?:\s|$)", phrase)[0], question):
            return found
    return None


def _standing_alone(text: str, clipped: bool = False) -> set[str] | None:
    """A label by itself that opens or ends the reply, the rest being explanation."""
    pieces = re.split(r"[.!\n(—]|\s-\s|\b(?:because|since)\b", text)
    pieces = [piece for piece in (piece.strip(" \t\r\"'[]()#>,") for piece in pieces) if piece]
    alone = {piece for piece in pieces if _ANY_LABEL.fullmatch(piece)}
    if not alone:
        return None
    if pieces[0] in alone:
        return _labels(text) if _TWO_AT_ONCE.match(text.strip()) or _SECOND_THOUGHT.search(text) else alone
    last_line = text.strip().rpartition("\n")[2].strip(" \"'[]().#>")
    return alone if last_line in alone and not clipped else None


def _in_prose(text: str, question: str) -> set[str]:
    """The labels that sentences offer: not those that they rule out, use as landmarks, or take from the question."""
    if _DOUBT.search(text) and _labels(text) != {"unidentified"}:
        return set()
    text = _RULED_OUT.sub(" ; ", _HAS_NO_LABEL.sub("unidentified", text))
    if not _NEGATIVE_QUESTION.search(question):
        text = _DOES_NOT.sub(" ; ", text)
    mentioned, asked_about = _labels(text), _labels(question)
    if _TWO_AT_ONCE.search(text) or _SECOND_THOUGHT.search(text):
        return mentioned
    offered = mentioned if _ASKS_FOR_OBJECT.search(question) else _labels(_LANDMARK.sub(" ; ", text))
    if _TWO_AT_ONCE.search(question):  # it offers a choice, so the answer repeats it
        return offered
    return offered - asked_about or (mentioned - asked_about if offered else set())
