"""Finds the answer in sentences that do not mark it. All text here is in lower case."""

import re

_LABEL = r"(?<![a-z0-9])(?:p\d+|unidentified)(?![a-z0-9])"
ANY_LABEL = re.compile(_LABEL)
_OR = r"\s*(?:,\s*)?(?:\band/or\b|\b(?:or|and|nor)\b|[/&|])\s*(?:(?:maybe|possibly|perhaps|else)\s+)?"
_ASIDE = r"""["'\])]*(?:\s*\([^()]{0,80}\))?"""
_LISTED = rf"""\s*,\s*(?=["']?{_LABEL}["']?\s*(?:$|[,.\]]))"""
TWO_AT_ONCE = re.compile(rf"""{_LABEL}{_ASIDE}(?:{_OR}|{_LISTED})["'(]?(?:an?\s+)?{_LABEL}""")
SECOND_THOUGHT = re.compile(
    rf"\b(?:or|actually|wait|no,|maybe|perhaps|possibly|(?:could|might) (?:also )?be)(?!\w)[^.\n]{{0,24}}{_LABEL}"
)
_DOUBT = re.compile(
    r"n['’]t (?:think|know|tell|say)|\bcannot (?:tell|say|determine)|\b(?:not sure|unclear|whether|no one|nobody)\b"
)
_CONCLUSION = re.compile(
    rf"(?:\b(?:therefore|thus|hence|so),?(?: it is| it's)?|\bthe (?:person|man|woman|one)\b[^.\n]{{0,120}} is) "
    rf"({_LABEL})\W*$"
)
_ASSIGNMENT = re.compile(rf"\bis {_LABEL}")  # two of these describe two people, and conclude nothing
# Someone who is only described: the label beside them is a landmark.
_DESCRIBED = re.compile(r"\b(?:an?|the) (?:\w+ ){0,3}(?:person|man|woman|boy|girl|child)\b|\bsomeone\b")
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
    rf"\b(?:behind|beside|near|of|than|with|at|from|towards?|opposite|facing|(?:\w+ing|next|close|closer|closest) to)"
    rf"\s+(?:an?\s+)?{_LABEL}|(?<=\w )(?<!is ){_LABEL}['’]s\b"
)
_NEGATIVE_QUESTION = re.compile(r"\b(?:not|no|never|without)\b|n['’]t")
_ASKS_FOR_OBJECT = re.compile(r"\bwhom\b|\bwho (?:does|do|did) (?!not)|\b(?:at|to|with|from|towards?|of)\W*$")


def labels_of(text: str) -> set[str]:
    return set(ANY_LABEL.findall(text))


def in_prose(text: str, question: str) -> set[str]:
    """The labels that sentences offer: not those that they rule out, use as landmarks, or take from the question."""
    if _DOUBT.search(text) and labels_of(text) != {"unidentified"}:
        return set()
    conclusion = _CONCLUSION.search(text[-200:])
    if conclusion and len(_ASSIGNMENT.findall(text)) < 2 and not SECOND_THOUGHT.search(text):
        return {conclusion[1]}
    text = _RULED_OUT.sub(" ; ", _HAS_NO_LABEL.sub("unidentified", text))
    if not _NEGATIVE_QUESTION.search(question):
        text = _DOES_NOT.sub(" ; ", text)
    mentioned, asked_about = labels_of(text), labels_of(question)
    if TWO_AT_ONCE.search(text) or SECOND_THOUGHT.search(text):
        return mentioned
    if asked_about and mentioned > asked_about and _ASKS_FOR_OBJECT.search(question) and _DESCRIBED.search(text):
        return labels_of(_LANDMARK.sub(" ; ", text)) - asked_about or mentioned & {"unidentified"}
    offered = mentioned if _ASKS_FOR_OBJECT.search(question) else labels_of(_LANDMARK.sub(" ; ", text))
    if TWO_AT_ONCE.search(question):  # it offers a choice, so the answer repeats it
        return offered
    if offered and offered <= asked_about:  # it repeats the question: "P1 is talking to P2"
        asks_for_landmark = re.search(rf"\bwho (?:is|was|does|did) {_LABEL}|\bby {_LABEL}", question)
        return mentioned - asked_about if asks_for_landmark and not _DESCRIBED.search(text) else set()
    return offered - asked_about
