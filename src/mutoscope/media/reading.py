"""One way to read a video, however it is kept."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.media.containers import read_header
from mutoscope.media.decoding import frames_of_file
from mutoscope.media.decord_reader import frames_by_decord
from mutoscope.media.finding import source_files
from mutoscope.media.images import count_frames, frames_of_files, frames_of_image, is_image
from mutoscope.media.timing import Timeline
from mutoscope.media.unreadable import reading_from

Decoder = Literal["pyav", "decord"]
LOWEST_FPS, HIGHEST_FPS = 0.001, 1000


@dataclass(frozen=True)
class Reading:
    """The choices that decide which frames a video gives.

    Args:
        fps: Resample to this many frames a second, by timestamp. Strips and folders of frames have none, and stay.
        decoder: The library that decodes video files.
    """

    fps: float | None = None
    decoder: Decoder = "pyav"

    def __post_init__(self) -> None:
        if self.fps is not None and not LOWEST_FPS <= self.fps <= HIGHEST_FPS:
            raise UserError(
                f"fps must be from {LOWEST_FPS} to {HIGHEST_FPS}, not {self.fps}. Leave it out to keep every frame."
            )
        if self.decoder not in get_args(Decoder):
            raise UserError(f"decoder must be one of {', '.join(get_args(Decoder))}, not {self.decoder!r}.")

    @property
    def suffix(self) -> str:
        """For a cache folder's name: `-12.5fps-decord`, or nothing by default."""
        rate = "" if self.fps is None else f"-{self.fps:.15g}fps"
        return rate if self.decoder == "pyav" else f"{rate}-{self.decoder}"


EVERY_FRAME = Reading()


def iter_frames(
    path: str | Path,
    threads: int = 0,
    reading: Reading = EVERY_FRAME,
    timeline: Timeline | None = None,
    wanted: Container[int] | None = None,
) -> Iterator[np.ndarray]:
    """Yield a video's frames one at a time, upright, as uint8 RGB `(H, W, 3)`. They may be read-only views.

    Args:
        path: A video file, a GIF, a folder of numbered frames or an image strip.
        threads: How many threads decode a video file; 0 is one a core.
        reading: The frame rate and the decoder.
        timeline: A new one, from which the video's own frame rate can be had afterwards.
        wanted: The numbers of the frames that will be looked at. The others may come empty, which is quicker.

    Raises:
        UnreadableVideo: At the first fault, which may come after some frames.
    """
    path = expand_home(path)
    timeline = timeline or Timeline()
    with reading_from(path):
        if path.is_dir():
            yield from frames_of_files(source_files(path))
        elif is_image(path):
            yield from frames_of_image(path, reading.fps, timeline)
        elif reading.decoder == "decord":
            yield from frames_by_decord(path, threads, reading.fps, timeline)
        else:
            yield from frames_of_file(path, threads, fps=reading.fps, timeline=timeline, wanted=wanted)


def declared_frames(path: Path, fps: float | None = None) -> float:
    """About how many frames a video gives at `fps`, from its header alone."""
    if path.is_dir():
        return len(source_files(path))
    if is_image(path):
        return count_frames(path)
    header = read_header(path)
    return header.seconds * (fps or header.fps)


def read_video(path: str | Path) -> np.ndarray:
    """Every frame of a video file, GIF, folder of numbered frames or image strip, as uint8 RGB `(T, H, W, 3)`."""
    return np.array(list(iter_frames(path)))
