"""One way to read a video, however it is kept."""

import hashlib
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.media.arrays import IN_MEMORY, array_file, clip_length, open_clip
from mutoscope.media.finding import is_frame_sequence, source_files
from mutoscope.media.images import count_frames, frames_of_files, frames_of_image, holds_video, is_image, read_picture
from mutoscope.media.pixels import to_rgb
from mutoscope.media.timing import USUAL_FPS, Timeline, frames_in_span
from mutoscope.media.unreadable import UnreadableVideo, reading_from
from mutoscope.media.video_files import frames_by_decord, frames_of_file, read_header

Decoder = Literal["pyav", "decord"]
LOWEST_FPS, HIGHEST_FPS = 0.001, 1000


@dataclass(frozen=True)
class Reading:
    """The choices that decide which frames a video gives.

    Args:
        fps: Resample to this many frames a second, by timestamp. Sources without timestamps stay as they are.
        decoder: The library that decodes video files.
        span: Start and end in seconds from the first frame. A frame is kept if start <= its time < end, and sources
            without timestamps count at 25 fps.
    """

    fps: float | None = None
    decoder: Decoder = "pyav"
    span: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.fps is not None and not LOWEST_FPS <= self.fps <= HIGHEST_FPS:
            raise UserError(
                f"fps must be from {LOWEST_FPS} to {HIGHEST_FPS}, not {self.fps}. Leave it out to keep every frame."
            )
        if self.decoder not in get_args(Decoder):
            raise UserError(f"decoder must be one of {', '.join(get_args(Decoder))}, not {self.decoder!r}.")
        if self.span is not None and not 0 <= self.span[0] < self.span[1]:
            raise UserError(f"span must be a start of 0 or more and a later end, in seconds, not {self.span}.")

    @property
    def suffix(self) -> str:
        """The end of a cache folder's name, such as `-12.5fps-decord`. It is empty by default."""
        rate = "" if self.fps is None else f"-{self.fps:.15g}fps"
        return rate if self.decoder == "pyav" else f"{rate}-{self.decoder}"


EVERY_FRAME = Reading()


def iter_frames(
    path: str | Path | np.ndarray,
    threads: int = 0,
    reading: Reading = EVERY_FRAME,
    timeline: Timeline | None = None,
    wanted: Container[int] | None = None,
) -> Iterator[np.ndarray]:
    """Yield a video's frames one at a time, upright, as uint8 RGB `(H, W, 3)`. They may be read-only views.

    Args:
        path: A video's address, as from `find_videos`, or an array of one clip.
        threads: How many threads decode a video file; 0 is one a core.
        reading: The frame rate, the decoder and the span of time.
        timeline: A new one, which afterwards has the video's own frame rate and the notes for a report.
        wanted: The numbers of the frames that will be looked at, from the span's first. The others may come empty.

    Raises:
        UnreadableVideo: At the first fault, which may come after some frames.
    """
    video = path if isinstance(path, np.ndarray) else expand_home(path)
    name, is_empty = IN_MEMORY if isinstance(video, np.ndarray) else video, True
    with reading_from(name):
        for frame in _frames(video, threads, reading, timeline or Timeline(), wanted):
            is_empty = False
            yield frame
    if is_empty:
        start, end = reading.span or (0, np.inf)
        raise UnreadableVideo(name, f"it has no frames from {start:g} s to {end:g} s; choose a span within its length")


def _frames(
    video: Path | np.ndarray, threads: int, reading: Reading, timeline: Timeline, wanted: Container[int] | None
) -> Iterator[np.ndarray]:
    if isinstance(video, np.ndarray) or array_file(video):
        clip = open_clip(video)
        timeline.note(*clip.levels.notes())
        frames = clip.frames[frames_in_span(len(clip.frames), reading.span)]
        return (to_rgb(np.array(frame, order="C"), clip.levels) for frame in frames)
    if is_frame_sequence(video):
        return frames_of_files(source_files(video), reading.span, timeline, video)
    if is_image(video):
        return frames_of_image(video, reading.fps, reading.span, timeline)
    if reading.decoder == "decord":
        return frames_by_decord(video, threads, reading.fps, reading.span, timeline)
    return frames_of_file(video, threads, fps=reading.fps, timeline=timeline, wanted=wanted, span=reading.span)


def read_video(path: str | Path) -> np.ndarray:
    """Return every frame of a video of any kind, as uint8 RGB `(T, H, W, 3)`."""
    return np.array(list(iter_frames(path)))


def frames_or_picture(path: Path) -> Iterator[np.ndarray]:
    """Return a video's frames, or a plain image as one frame."""
    if not is_image(path) or is_frame_sequence(path) or holds_video(path):
        return iter_frames(path)
    with reading_from(path):
        return iter([read_picture(path)])


def declared_frames(path: Path | np.ndarray, fps: float | None = None) -> float:
    """Return about how many frames a video gives at `fps`, from its headers alone."""
    if isinstance(path, np.ndarray):
        return clip_length(path)
    with reading_from(path):
        if array_file(path):
            return clip_length(path)
        if is_frame_sequence(path):
            return len(source_files(path))
        if is_image(path):
            return count_frames(path, fps)
    header = read_header(path)
    return header.seconds * (fps or header.fps)


def is_video_file(video: Path) -> bool:
    """Return whether a video is a file that FFmpeg decodes, and so declares a frame rate."""
    return video.is_file() and not is_image(video) and not array_file(video)


def frame_rate(video: Path) -> float:
    """Return a video file's declared rate, or the usual one for a video that is kept as images or in an array."""
    return read_header(video).fps if is_video_file(video) else USUAL_FPS


def content_digest(path: str | Path | np.ndarray) -> str:
    """Return the hex SHA-256 of all the bytes of a video. No name or time of a file is among them."""
    if isinstance(path, np.ndarray):
        return open_clip(path).digest()
    video = expand_home(path)
    with reading_from(video):
        if array_file(video):
            return open_clip(video).digest()
        if is_frame_sequence(video):
            return hashlib.sha256(b"".join(map(_file_digest, source_files(video)))).hexdigest()
        return _file_digest(video).hex()


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
