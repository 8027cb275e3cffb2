"""How a video is refused, and the largest frame that is read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mutoscope.errors import UserError

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE**2
# Control characters, line breaks, and the marks that reverse the direction of text.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """A file's name as text, which can neither steer a terminal nor pose as another line."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


class UnreadableVideo(UserError):
    """A video that gives no frames, or not all of them.

    Args:
        path: The file or folder.
        cause: What is wrong with it.
        transient: Whether the fault lay outside the file, as with a missing permission, so that it may pass.
    """

    def __init__(self, path: Path, cause: str, transient: bool = False) -> None:
        super().__init__(path, cause, transient)
        self.path, self.cause, self.transient = path, cause, transient

    def __str__(self) -> str:
        return printable(f"Can't read {self.path}: {self.cause}.")


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """A fault of the system leaves the block as an `UnreadableVideo` that may pass."""
    try:
        yield
    except OSError as error:
        raise UnreadableVideo(path, error.strerror or str(error), transient=True) from error


def require_within_limit(path: Path, width: int, height: int) -> None:
    """Refuse a size that a header claims, before anything that large is allocated."""
    if width * height > MAX_PIXELS:
        raise UnreadableVideo(path, f"{width}×{height} is more pixels than the limit, {MAX_SIDE}×{MAX_SIDE}")
