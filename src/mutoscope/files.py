"""Paths as users write them, and how a file is replaced without ever being half written."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mutoscope.errors import UserError


def expand_home(path: str | Path) -> Path:
    """Expand `~`, except in a name such as `~draft.mp4` or a path that exists as written."""
    as_named = str(path)[:1] != "~" or (str(path) != "~" and os.path.lexists(path))
    return Path(path if as_named else os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for "~draft.mp4")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `target` if the block ends well and is removed if it doesn't."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one filesystem.
    partial = target.with_name(f".{target.stem}.{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        with errors_naming(target):
            yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def errors_naming(target: Path) -> Iterator[None]:
    """Add the file's name to an `OSError` that lacks one, as a failed write does."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(target)
        raise


def sync(path: Path) -> None:
    """Wait until the file would outlive a power cut."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def copy_atomically(source: Path, target: Path) -> None:
    with replacing(target) as partial:
        with source.open("rb") as original, partial.open("wb") as copy:
            shutil.copyfileobj(original, copy)
        sync(partial)


def remove_partials(folder: Path) -> None:
    """Remove what a kill left of `replacing`. No other process may be writing there."""
    for partial in folder.glob(".*.partial*"):
        partial.unlink(missing_ok=True)


def require_empty(folder: Path) -> None:
    """Refuse to write among other files: they might be lost, or be taken for ours."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Give --out a new folder.")


def output_suffix(out: str | Path) -> str:
    """Return the suffix of `out` in lower case, or "" if it names a folder."""
    path = expand_home(out)
    return "" if path.is_dir() or str(out).endswith("/") else path.suffix.lower()


def require_suffix(out: str | None, *suffixes: str) -> None:
    """Refuse an `out` that is given and has none of these endings."""
    if out is not None and output_suffix(out) not in suffixes:
        choices = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))
        raise UserError(f"Can't write {out}. Give --out a name that ends in {choices}.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")
