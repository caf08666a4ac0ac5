"""Tells a name from the ordinary word that it is spelt like: "Will waves" from "Will the man wave?"."""

import re

# Names and surnames that captions and questions also use as words.
ORDINARY_WORDS = frozenset(
    """
    amber angel april archer art ash august autumn baker bale banks bar bell berry bill bishop black blue bob brook
    brooks brown buck bud bush butler cage carol carter case chance chase cherry chip christian chuck clay cliff cook
    cooper crystal daisy dawn day dean don drew driver duke earl faith farmer fisher field fields ford forest fox frank
    ginger glass glen gold grace grant gray green grey guy hall hardy harmony hazel heath hill holly hope hunt hunter
    iris ivy jack jade jasmine jean jet jewel joy june king knight lake lance lane law light lily little long man march
    mark mason max may miles nick olive page park pat pearl penny pierce pike pine pink poppy porter price prince queen
    ray red reed rich river rob robin rock rocky rose ruby rush rusty sandy scarlet short sky small snow stone storm
    strong sue summer swift violet wade walker ward waters west white will willow winter wolf wood woods young
    """.split()  # noqa: SIM905
)
_MONTHS = frozenset({"march", "april", "may", "june", "august"})

_ARTICLE_BEFORE = re.compile(r"\b(?:a|an|the)\s+$", re.IGNORECASE)
_DATE_BEFORE = re.compile(
    r"(?:\b(?:in|during|since|until|last|early|late|month of|\d+(?:st|nd|rd|th)(?: of)?)\s+|\bmid-)$", re.IGNORECASE
)
_DATE_AFTER = re.compile(r"\s+\d")
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:]\s+|[\"“(])\s*$")
# What follows a name that opens a sentence: punctuation, a small joining word, an adverb or an inflected verb.
_AFTER_A_NAME = re.compile(
    r"""\s*(?:$|[,;:.!?()—'’])
    |\s+(?:and|or|in|on|at|with|without|who|whose|near|next|beside|behind|then|also|now|still|had|did|can|will|may
          |sat|stood|held|ran|wore|took|gave|went|(?!(?:this|his|its)\b)[a-z]+(?:s|ed|ing|ly))\b""",
    re.VERBOSE,
)


def is_used_as_name(text: str, start: int, end: int) -> bool:
    """Whether the capitalised word at `text[start:end]`, which someone in the shot is called, means that person."""
    word, before, after = text[start:end].casefold(), text[max(0, start - 40) : start], text[end:]
    if word not in ORDINARY_WORDS:
        return True
    if _ARTICLE_BEFORE.search(before):
        return False
    if word in _MONTHS and (_DATE_BEFORE.search(before) or _DATE_AFTER.match(after)):
        return False
    return not _OPENS_SENTENCE.search(before) or bool(_AFTER_A_NAME.match(after))
