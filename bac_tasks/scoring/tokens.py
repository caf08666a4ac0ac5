"""Penn Treebank tokens, as the COCO caption evaluation makes them with Java.

Caption metrics depend heavily on the tokenizer. This one needs no Java, so a score is the same on every machine;
the tests hold it against Stanford's.
"""

import re

_PLAIN = str.maketrans({"‘": "`", "’": "'", "“": '"', "”": '"', "–": " -- ", "—": " -- ", "…": " ... "})  # noqa: RUF001
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
# COCO means to drop round and curly brackets too, but looks for them in upper case, so they stay.
_DROPPED = re.compile(r"""['"`.?!,:;]|-+|\.{2,}""")
_ALNUM = r"(?:[^\W_]|[\u0300-\u036f])"
_CLITIC = rf"(?:n't|'(?:s|m|d|re|ve|ll))(?!{_ALNUM})"
_PART = rf"(?:[dlo]'(?={_ALNUM}{{2}}))?(?:(?!{_CLITIC}){_ALNUM})+"
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|mt|jr|sr|sgt|capt|lt|col|gen|gov|sen|rev|vs|etc|inc|ltd|co|corp|bros|ave|blvd|rd|ft"
    "|jan|feb|mar|apr|jun|jul|aug|sep|sept|oct|nov|dec"
)
_TOKEN = re.compile(
    rf"""</?[a-z][\w-]*/?>
    |(?:[a-z]\.){{2,}}(?!{_ALNUM})|(?:{_ABBREVIATIONS})\.(?!{_ALNUM})|[a-z]\.(?=\s)|no\.(?=\s?\d)
    |can(?=not\b)|(?:gon|wan)(?=na\b)|got(?=ta\b)
    |{_CLITIC}|'n'|'em\b|'[2-9]0s\b
    |(?-i:[A-HJ-XZn]'[^\W\d_]{{2,}}|[A-Z]+(?:[+&][A-Z]+)+|[^\W\d_]+[aeiouy]'[aeiouA-Z][^\W\d_]*)
    |\d+(?:[.,]\d+)+(?:-{_PART})+
    |(?:(?<![\w-])-|\+)\d+(?:[.:,]\d+)*|\d*(?:[.:,]\d+)+
    |[^\W\d_]{_ALNUM}*(?:[.!?][^\W\d_]{_ALNUM}*)+
    |{_PART}(?:[-_/]{_PART})*
    |[#@][^\W\d_]\w*|[?!]+|\.{{2,}}|-+|\*+|_+|\S""",
    re.VERBOSE | re.IGNORECASE,
)


def tokenize(text: str) -> list[str]:
    """Lower-case tokens, without punctuation."""
    tokens = _TOKEN.findall(text.translate(_PLAIN))
    # Stanford's tokenizer drops what lies outside the basic plane, which is mostly emoji.
    return [_BRACKETS.get(t, t.lower()) for t in tokens if not _DROPPED.fullmatch(t) and t[0] <= "\uffff"]
