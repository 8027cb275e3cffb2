"""Video files by decord, front to back: its seeks give wrong frames without a word."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from types import ModuleType

import numpy as np

from mutoscope.errors import UserError
from mutoscope.media.decoding import declared_fps, frames_of_file, open_stream, stamped
from mutoscope.media.timing import Timeline
from mutoscope.media.unreadable import UnreadableVideo

REMEDY = "leave out --data.decoder"
MOST_LEVELS_APART = 2  # on average; two builds of FFmpeg round differently
NO_MADE_UP_FRAMES = 1e-6  # a share of the frames, as 0 turns the limit off


def frames_by_decord(path: Path, threads: int, fps: float | None, timeline: Timeline) -> Iterator[np.ndarray]:
    """No reader outlives the call, since one that is open in the parent hangs forked workers."""
    decord = _imported()
    # PyAV looks first, because decord opens cut-off files and frames of any size.
    expected = next(frames_of_file(path, threads=1))
    with open_stream(path) as stream:
        if stream.container.format.name == "mpegts":
            raise UnreadableVideo(path, f"decord misreads transport streams; {REMEDY}")
        # decord's own timestamps are wrong for AVIs with B-frames, so resampling costs a second decoding.
        stamps = repeat(None) if fps is None else (stamp for stamp, _ in stamped(stream, threads))
        frames = zip(stamps, _decoded(decord, path, threads), strict=False)
        for number, frame in enumerate(timeline.follow(frames, 1 / declared_fps(stream), fps)):
            if number == 0 and not _alike(frame, expected):  # it ignores pixel aspect, mirroring and HDR
                raise UnreadableVideo(path, f"decord doesn't show it as a player does; {REMEDY}")
            yield frame


def _imported() -> ModuleType:
    import cv2  # noqa: F401 (decord exports its libraries' symbols, and breaks an OpenCV that is loaded after it)

    try:
        import decord
    except ImportError as error:
        raise UserError(f"decord is not installed. Run pip install 'mutoscope[decord]', or {REMEDY}.") from error
    return decord


def _decoded(decord: ModuleType, path: Path, threads: int) -> Iterator[np.ndarray]:
    try:
        reader = decord.VideoReader(str(path.absolute()), num_threads=threads, fault_tol=NO_MADE_UP_FRAMES)
        yield _unpadded(reader.next().asnumpy())
        with suppress(decord.DECORDLimitReachedError):  # it counts packets, and the last ones may hold no frame
            for _ in range(1, len(reader)):
                yield _unpadded(reader.next().asnumpy())
    except (
        decord.DECORDError,
        decord.DECORDLimitReachedError,
        RuntimeError,
        AssertionError,
        UnicodeError,
        StopIteration,
    ) as error:
        raise UnreadableVideo(path, f"decord can't decode it; {REMEDY}") from error


def _unpadded(frame: np.ndarray) -> np.ndarray:
    """In a narrow frame, decord takes the padding after each row for more channels."""
    height, width, _ = frame.shape
    return frame.reshape(height, -1)[:, : 3 * width].reshape(height, width, 3)


def _alike(frame: np.ndarray, other: np.ndarray) -> bool:
    return frame.shape == other.shape and np.abs(frame.astype(np.int16) - other).mean() <= MOST_LEVELS_APART
