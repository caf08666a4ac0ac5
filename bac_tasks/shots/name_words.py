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
# What follows a verb that opens a sentence: "Will the", "Will Sam", "May I", "Mark who".
_AFTER_A_VERB = re.compile(
    r"\s+(?:[A-Z]|(?:an?|the|this|that|these|those|his|her|their|its|each|every|any|some|both|all|he|she|they|it|we|you"
    r"|there|(?:some|any|every)(?:one|body|thing)|which|who(?= is))\b)"
)
# What follows a name but not an adjective: "Young, in a coat", "Young is", but not "Young trees".
_AFTER_A_NOUN = re.compile(
    r"\s*(?:$|[,;:.!?()—'’])|\s+(?:and|or|in|on|at|by|with|who|is|was|has|had|then"
    r"|[a-z]+(?:s|ed) (?:an?|the|at|to|in|on))\b"
)


def is_used_as_name(text: str, start: int, end: int, *, usual: bool) -> bool:
    """Whether the capitalised word at `text[start:end]`, which is someone's name, means that person.

    What a person is `usual`ly called is taken to mean them unless it clearly does not; a surname needs more evidence.
    """
    word, before, after = text[start:end].casefold(), text[max(0, start - 40) : start], text[end:]
    if word not in ORDINARY_WORDS:
        return True
    if _ARTICLE_BEFORE.search(before):
        return False
    if word in _MONTHS and (_DATE_BEFORE.search(before) or _DATE_AFTER.match(after)):
        return False
    if not _OPENS_SENTENCE.search(before):
        return True
    return not _AFTER_A_VERB.match(after) if usual else bool(_AFTER_A_NOUN.match(after))
