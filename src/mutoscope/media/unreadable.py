"""How a video is refused, and the largest frame that is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mutoscope.errors import UserError
from mutoscope.text import printable

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE**2
MAX_DAMAGED_SHARE = 0.2  # of a video's frames


class UnreadableVideo(UserError):
    """A video that gives no frames, or not all of them.

    Args:
        path: The file or folder.
        cause: What is wrong with it and, after a semicolon, the remedy if that is not the usual one.
        transient: Whether the fault lay outside the file, as with a missing permission, so that it may pass.
    """

    def __init__(self, path: Path, cause: str, transient: bool = False) -> None:
        super().__init__(path, cause, transient)
        self.path, self.cause, self.transient = path, cause, transient

    def __str__(self) -> str:
        usual = " Check its path and permissions." if self.transient else " Replace or remove it."
        return printable(f"Can't read {self.path}: {self.cause}.{'' if ';' in self.cause else usual}")


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """Turn an `OSError` in the block into a transient `UnreadableVideo`."""
    try:
        yield
    except OSError as error:
        raise UnreadableVideo(path, error.strerror or str(error), transient=True) from error


@contextmanager
def parsing(path: Path, cause: str) -> Iterator[None]:
    """Turn a parser's errors into `UnreadableVideo`. A damaged file can make one raise almost anything."""
    try:
        yield
    except UnreadableVideo, MemoryError:
        raise
    except Exception as error:
        if getattr(error, "errno", None):  # the system's fault: a parser's own errors have no number
            raise
        raise UnreadableVideo(path, f"{cause} ({error})") from error


def require_within_limit(path: Path, width: int, height: int) -> None:
    """Refuse a size that a header claims, before anything that large is allocated."""
    if width * height > MAX_PIXELS:
        raise UnreadableVideo(path, f"{width}×{height} is more pixels than the limit, {MAX_SIDE}×{MAX_SIDE}")


@dataclass(frozen=True)
class Skipped:
    """A video that is left out, and why."""

    path: Path
    cause: str

    def __str__(self) -> str:
        return printable(f"{self.path}: {self.cause}")
