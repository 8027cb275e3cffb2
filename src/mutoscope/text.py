"""Reading text files, wording messages, and escaping names for terminals and spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from mutoscope.errors import UserError
from mutoscope.files import replacing

# Control characters, line breaks, the marks that reverse the direction of text, and bytes that were not UTF-8.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
MOST_LINES, MOST_IN_A_LINE, LINES_SAMPLED = 10, 3, 200


def printable(text: object) -> str:
    """Return the text with control characters and line breaks escaped."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file, with an apostrophe before text that a spreadsheet would take for a formula."""

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        return printable(f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value)

    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([map(cell, row) for row in rows])


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[object]) -> str:
    """Return the first few items, a line each."""
    rest = [f"and {len(items) - MOST_LINES:,} more"] if len(items) > MOST_LINES else []
    return "\n".join(f"  {item}" for item in [*items[:MOST_LINES], *rest])


def first_few(items: Sequence[object]) -> str:
    """Return the first few items in one line."""
    line = "; ".join(map(str, items[:MOST_IN_A_LINE]))
    return f"{line}; and more" if len(items) > MOST_IN_A_LINE else line


def did_you_mean(typed: str, known: Iterable[str], otherwise: str, synonyms: Mapping[str, str] | None = None) -> str:
    """Suggest the known name that is spelled most like `typed`, or what the nearest synonym stands for."""
    meanings = {name.lower(): name for name in known} | dict(synonyms or {})
    near = get_close_matches(typed.lower(), meanings, 1)
    return f"Did you mean {meanings[near[0]]}?" if near else otherwise


def read_text(path: Path) -> str:
    """Read a user's UTF-8 file, with or without a byte order mark."""
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def read_rows(path: Path) -> dict[int, list[str]]:
    """Return the rows of a user's table that hold anything, by line. Much of Europe saves with semicolons."""
    text = read_text(path)
    lines = text.splitlines()[:LINES_SAMPLED]
    delimiter = max("\t;|,", key=lambda mark: sum(mark in line for line in lines))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        return dict((reader.line_num, row) for row in reader if any(map(str.strip, row)))  # noqa: C402
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file: {error}.") from error


def is_table(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".txt"))


# No markup: a file called "[red]" is a name, not a colour.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say_skipped(video: str, cause: str) -> None:
    console.print(printable(f"Skipping {video}: {cause}"))


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a progress bar that is cleared at the end, and shown on terminals only."""
    columns = TextColumn(description, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        yield from progress.track(items, total=total)
