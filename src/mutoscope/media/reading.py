"""One way to read a video, however it is kept."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mutoscope.media.decoding import frames_of_file
from mutoscope.media.finding import source_files
from mutoscope.media.images import frames_of_files, frames_of_image, is_image
from mutoscope.media.unreadable import UnreadableVideo


def iter_frames(path: str | Path, threads: int = 0) -> Iterator[np.ndarray]:
    """Yield a video's frames one at a time, upright, as uint8 RGB `(H, W, 3)`. They may be read-only views.

    Args:
        path: A video file, a GIF, a folder of numbered frames or an image strip.
        threads: How many threads decode a video file; 0 is one a core.

    Raises:
        UnreadableVideo: At the first fault, which may come after some frames.
    """
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for a file called "~draft.mp4")
    try:
        if path.is_dir():
            yield from frames_of_files(source_files(path))
        elif is_image(path):
            yield from frames_of_image(path)
        else:
            yield from frames_of_file(path, threads)
    except OSError as error:
        raise UnreadableVideo(path, error.strerror or str(error), transient=True) from error


def read_video(path: str | Path) -> np.ndarray:
    """Every frame of a video file, GIF, folder of numbered frames or image strip, as uint8 RGB `(T, H, W, 3)`."""
    return np.array(list(iter_frames(path)))
