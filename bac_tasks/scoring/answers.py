"""Reads the one answer that a reply gives. A reply that gives none, or two, or doubts its own, is invalid."""

import re
from collections.abc import Collection

from ..reasoning import without_thoughts
from ..shots import UNIDENTIFIED
from .prose import ANY_LABEL, SECOND_THOUGHT, TWO_AT_ONCE, in_prose, labels_of

_MARKUP = re.compile(r"\\text(?:bf)?|</?(?:ref|b|strong|code|p)>|<\|\w+\|>|[*_`$“”]")
_LONGEST = 20_000  # characters outside the reasoning; the end of a longer reply is where its answer is

# The ways to mark something as the answer, strongest first.
_FIELD = re.compile(r"""["'](?:answer|label)["']\s*:\s*(\[[^\]]{0,200}\]?|"[^"]{0,500}"?|[^,}\n]{0,200})""")
_TAG = re.compile(r"<answer>([^<]{0,500})|\\boxed\{+([^}]{0,200})")
_PHRASE = re.compile(
    r"\b(?:answer|correct (?:option|label|choice))(?:\s+to\s+[^.:\n]{1,200}?)?"
    r"[ \t]*(?:(?:is|would be|should be|must be)\b[ \t]*:?|[:=\n])"
    r"\s*(?=([^\n]{0,300}))"
)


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
        found = set() if clipped else in_prose(text, question)
    if len(found) != 1:
        return None
    answer = found.pop().upper()
    return answer if answer == UNIDENTIFIED or answer in labels else None


def _marked(text: str, question: str) -> set[str] | None:
    """What the reply itself calls its answer, if it calls anything that."""
    fields, tags = ([m[m.lastindex or 0] for m in pattern.finditer(text)] for pattern in (_FIELD, _TAG))
    if fields or tags:  # one question was asked, so fields that differ are two answers
        return set().union(*(_standing_alone(v) or in_prose(v, question) for v in fields or tags[-1:]))
    for phrase in reversed(_PHRASE.findall(text)):
        phrase = phrase.lstrip("\"'([<-: ")
        if first := ANY_LABEL.match(phrase):
            return labels_of(phrase) if TWO_AT_ONCE.match(phrase) or SECOND_THOUGHT.search(phrase) else {first[0]}
        if found := in_prose(re.split(r"[.!?;](?:\s|$)", phrase)[0], question):
            return found
    return None


def _standing_alone(text: str, clipped: bool = False) -> set[str] | None:
    """A label by itself that opens or ends the reply, the rest being explanation."""
    pieces = re.split(r"[.!\n(—]|\s-\s|\b(?:because|since)\b", text)
    pieces = [piece for piece in (piece.strip(" \t\r\"'[]()#>,") for piece in pieces) if piece]
    alone = {piece for piece in pieces if ANY_LABEL.fullmatch(piece)}
    if not alone:
        return None
    if pieces[0] in alone:
        return labels_of(text) if TWO_AT_ONCE.match(text.strip()) or SECOND_THOUGHT.search(text) else alone
    last_line = text.strip().rpartition("\n")[2].strip(" \"'[]().#>")
    return alone if last_line in alone and not clipped else None
