"""Names as text, in a terminal, a spreadsheet or a page: never a command, a formula or markup."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mutoscope.files import replacing

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(name: object) -> str:
    """Control characters, and bytes that were not UTF-8, as escapes."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(name))


def markdown(name: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(name))


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run gets an apostrophe before it."""

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)

    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([map(cell, row) for row in rows])
