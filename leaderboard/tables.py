"""Tables for spreadsheets, Markdown and LaTeX, in which a name stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # these two would be taken for options of the line break before them
    "*": "{*}",
}


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return "".join(sign if sign.isprintable() else " " for sign in text) if not text.isprintable() else text


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers stay numbers."""

    def cell(value: object) -> object:
        # A spreadsheet that splits at semicolons starts a cell after each.
        return re.sub(r"(^|;)(?=[\s\"]*[=+@-])", r"\1'", printable(value)) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def as_latex(headings: Sequence[str], rows: Sequence[Sequence[str]], alignment: str) -> str:
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (headings, *rows))
    body = [re.sub(r"(?<=[ }])-(?=\d)", "$-$", line) for line in body]
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}"])
