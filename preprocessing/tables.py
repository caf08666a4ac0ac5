"""Finds the header and the rows of a CSV file as spreadsheets save it: with any separator, and a title above."""

import csv
import io
from collections.abc import Callable, Set
from pathlib import Path

from bac_tasks.errors import BacError


def read_table(
    path: Path,
    text: str,
    kind_of: Callable[[str], str | None],
    needed: Set[str],
    example: str,
    *,
    repeatable: Set[str] = frozenset(),
) -> tuple[list[str | None], list[tuple[int, list[str]]]]:
    """What each column holds, by `kind_of` its heading, and the rows under the header with their line numbers."""
    for separator in ",;\t|":
        lines, header = io.StringIO(text, newline=None), 0
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                if reader.line_num > 1000:
                    break
                columns = list(map(kind_of, row))
                if needed <= set(columns):
                    if twice := [kind for kind in sorted(needed - repeatable) if columns.count(kind) > 1]:
                        raise BacError(f"{path}, line {reader.line_num}: two columns could hold the {twice[0]}")
                    header = reader.line_num
                    while columns[-1] is None and not row[len(columns) - 1].strip():
                        columns.pop()
                    reader = csv.reader(lines, reader.dialect, strict=True)  # an open quote would swallow rows
                    return columns, [(header + reader.line_num, row) for row in reader]
        except csv.Error as error:
            raise BacError(f"{path}, line {header + reader.line_num}: cannot be read as CSV: {error}") from error
    raise BacError(f"{path}: is not a CSV file with a header such as {example}. Save it as one.")
