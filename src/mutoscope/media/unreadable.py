"""How a video is refused, and the largest frame that is read."""

from pathlib import Path

from mutoscope.errors import UserError

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE**2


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
        return f"Can't read {self.path}: {self.cause}."


def require_within_limit(path: Path, width: int, height: int) -> None:
    """Refuse a size that a header claims, before anything that large is allocated."""
    if width * height > MAX_PIXELS:
        raise UnreadableVideo(path, f"{width}×{height} is more pixels than the limit, {MAX_SIDE}×{MAX_SIDE}")
