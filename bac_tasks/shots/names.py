"""Finds who a name means, in all the forms that questions, captions and answers use."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..errors import BacError
from .name_words import ORDINARY_WORDS, is_used_as_name

Form = tuple[str, ...]

# Letters with their combining accents, joined across an apostrophe unless it is a possessive.
_LETTERS = r"[^\W_](?:[^\W_]|[\u0300-\u036f])*"
_WORD = re.compile(rf"{_LETTERS}(?:['’](?![sS]\b){_LETTERS})*")
_WITHIN_A_NAME = re.compile(r"\s+|-|(?:(?<=\b\w)|(?<=\bSt))\.-?\s*")  # a dot only after an initial
_SUFFIXES = frozenset({"jr", "sr", "ii", "iii", "iv"})
_PARTICLES = frozenset(
    {"al", "da", "de", "del", "della", "der", "di", "du", "el", "la", "le", "st", "the", "van", "von"}
)
_FULL, _USUAL, _RARE = range(3)


class Mention(NamedTuple):
    start: int
    end: int
    name: str


class Names:
    """The people that a shot's text may mention: those `present` in it, and others of the same movie."""

    def __init__(self, present: Sequence[str], absent: Iterable[str] = ()) -> None:
        self._present = present
        self._meanings: dict[Form, list[tuple[tuple[bool, int], str]]] = defaultdict(list)
        first_names = Counter(words_of(name)[:1] for name in present)
        for name in present:
            for form, rank in _forms(name, first_names[words_of(name)[:1]] > 1):
                self._meanings[form].append(((False, rank), name))
        for name in absent:
            for form, rank in _forms(name, False):
                self._meanings[form].append(((True, rank), name))
        self._first_words = {form[0] for form in self._meanings if form}
        self._longest = max(map(len, self._meanings), default=0)

    def resolve(self, answer: str) -> str:
        """The full name of the one person present whom `answer` names."""
        people = [name for name in self._people(words_of(answer))[0] if name in self._present]
        if not people:
            raise BacError(f"{answer!r} names nobody in the shot ({', '.join(self._present) or 'no one is boxed'})")
        return _only(people, answer)

    def fits(self, written: str) -> bool:
        """Whether it is a form of anyone's name."""
        return words_of(written) in self._meanings

    def mentions(self, text: str) -> Iterator[Mention]:
        """Each place where `text` names someone, taking the longest name at each word."""
        spans = [match.span() for match in _WORD.finditer(text)]
        words = [_fold(text[start:end]) for start, end in spans]
        at = 0
        while at < len(spans):
            reach = self._longest if words[at] in self._first_words else 0
            for last in reversed(range(at, min(at + reach, len(spans)))):
                people, rank = self._people(tuple(words[at : last + 1]))
                if people and _reads_as_name(text, spans[at : last + 1], usual=rank != _RARE):
                    start, end = spans[at][0], spans[last][1]
                    abbreviated = len(words[last]) == 1 or words[last] in ("jr", "sr")
                    if abbreviated and text[end : end + 1] == "." and text[end + 1 :].strip():
                        end += 1  # the dot is the name's, unless it also ends the text
                    # People who are absent all read as "someone", so it does not matter which is meant.
                    name = _only(people, text[start:end]) if people[0] in self._present else people[0]
                    yield Mention(start, end, name)
                    at = last
                    break
            at += 1

    def _people(self, form: Form) -> tuple[list[str], int]:
        """Who fits `form` best, and how usual a form of their name it is."""
        meanings = self._meanings.get(form, [])
        best = min((rank for rank, _ in meanings), default=(True, _RARE))
        return list(dict.fromkeys(name for rank, name in meanings if rank == best)), best[1]


def can_be_name(text: str) -> bool:
    """It needs a letter, and must not read as a label."""
    return bool(re.search(r"[^\W\d_]", text)) and not re.search(r"\b(?:p\d+|unidentified)\b", text, re.IGNORECASE)


def tidy_name(written: str) -> str:
    """As it is stored. In a caption, a word in lower case is not taken for a name."""
    name = " ".join(re.sub(r"[_\0-\x1f\x7f\u200b\ufeff]", " ", unicodedata.normalize("NFC", written)).split())
    if not can_be_name(name):
        raise BacError(f"{written!r} cannot be a name, which needs a letter and must not read as a label")
    return name.title() if name.islower() else name


def _only(people: list[str], written: str) -> str:
    if len(people) > 1:
        raise BacError(f"{written!r} is ambiguous: it could be {' or '.join(people)}")
    return people[0]


def _reads_as_name(text: str, spans: Sequence[tuple[int, int]], *, usual: bool) -> bool:
    start, end = spans[0][0], spans[-1][1]
    if len(spans) == 1:
        return not text[start].islower() and is_used_as_name(text, start, end, usual=usual)
    words = [text[first:last] for first, last in spans]
    # In lower case, "sam scientist" is still a name, but "will a" and "hands Eva green flowers" have words.
    lower = [word for word in words if word.islower() and word not in _PARTICLES]
    all_ordinary = all(len(word) == 1 or word in ORDINARY_WORDS for word in lower)
    if lower and (all_ordinary or any(len(word) == 1 for word in lower)):
        return False
    return all(_WITHIN_A_NAME.fullmatch(text, left[1], right[0]) for left, right in pairwise(spans))


@lru_cache(maxsize=1 << 16)
def _fold(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word.replace("’", "'"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).casefold()


@lru_cache(maxsize=4096)
def words_of(name: str) -> Form:
    return tuple(_fold(word) for word in _WORD.findall(name))


@lru_cache(maxsize=4096)
def _forms(name: str, shares_first_name: bool) -> list[tuple[Form, int]]:
    """The ways to write a name, each with how likely it is to mean this person when two people fit."""
    words = words_of(name)
    core = tuple(word for word in words if word not in _SUFFIXES) or words
    # A surname is the usual short form only for people who share a first name.
    later = _USUAL if shares_first_name else _RARE
    forms = [(words, _FULL)]
    for start in range(len(words)):
        for stop in range(start + 1, len(words) + 1):
            part = words[start:stop]
            is_filler = all(word in _SUFFIXES or word in _PARTICLES for word in part) and start > 0
            if not is_filler and part != ("the",) and sum(map(len, part)) > 1:
                forms.append((part, later if start else _USUAL))
    if len(core) > 1:
        given, surname = core[:-1], core[-1]
        initials = tuple(word[0] for word in given)
        forms += [((given[0], surname), _USUAL), ((given[0], surname[0]), _RARE)]
        forms += [((*initials, surname), _RARE), ((initials[0], surname), _RARE), ((*initials, surname[0]), _RARE)]
        if len(given) > 1:
            forms.append((initials, _RARE))
        if len(given) > 1 and initials == given:  # "JK" for "J. K."
            forms += [(("".join(given),), _USUAL), (("".join(given), surname), _USUAL)]
    return forms
