"""Names as text, in a terminal or a spreadsheet: never a command or a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mutoscope.files import replacing

# Control characters, line breaks, the marks that reverse the direction of text, and bytes that were not UTF-8.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """A file's name as text, which can neither steer a terminal nor pose as another line."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run gets an apostrophe before it."""

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)

    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([map(cell, row) for row in rows])
