"""When frames are shown: a video's own frame rate, and resampling to another."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")

USUAL_FPS = 25.0
# Steps in seconds beyond which timestamps start afresh, as where recordings were joined. The second is FFmpeg's own.
FURTHEST_BACK, FURTHEST_AHEAD = -0.25, 10.0
# A frame takes over this share of an interval early, or rounded timestamps would repeat one frame and drop the next.
SLACK = 0.45
# A rate is variable if over a tenth of the intervals are over a quarter off the usual one.
UNEVEN_BY, UNEVEN_SHARE = 0.25, 0.1


class FrameRate(NamedTuple):
    fps: float
    """The mean, if it is variable."""
    variable: bool


class Timeline:
    """Follows one video's timestamps as it is read."""

    def __init__(self) -> None:
        self._times: list[float] = []

    def follow(
        self, frames: Iterable[tuple[float | None, T]], interval: float, fps: float | None = None
    ) -> Iterator[T]:
        """Every frame or, given `fps`, the one on show at each tick of that rate.

        Args:
            frames: Each with its timestamp in seconds, if it has one.
            interval: The declared seconds from frame to frame, for where timestamps are missing or start afresh.
            fps: The rate to resample to.
        """
        interval = min(interval, FURTHEST_AHEAD)  # or a wrong header could repeat one frame without end
        timed = self._timed(frames, interval)
        return (frame for _, frame in timed) if fps is None else _resampled(timed, interval, fps)

    def rate(self) -> FrameRate | None:
        """Of the frames so far. None for a single frame, and for strips and folders, which have no timestamps."""
        gaps = np.diff(self._times)
        if not gaps.any():
            return None
        usual = np.sort(gaps)[len(gaps) // 2]
        even = np.abs(gaps - usual) < UNEVEN_BY * usual
        variable = bool(even.mean() < 1 - UNEVEN_SHARE)
        return FrameRate(float(1 / (gaps if variable else gaps[even]).mean()), variable)

    def _timed(self, frames: Iterable[tuple[float | None, T]], interval: float) -> Iterator[tuple[float, T]]:
        """Times that start at 0 and never fall."""
        now, origin = -interval, None
        for stamp, frame in frames:
            if stamp is None:
                now += interval
            elif origin is None or not FURTHEST_BACK <= stamp - origin - now <= FURTHEST_AHEAD:
                now += interval
                origin = stamp - now
            else:
                now = max(now, stamp - origin)
            self._times.append(now)
            yield now, frame


def _resampled(frames: Iterator[tuple[float, T]], interval: float, fps: float) -> Iterator[T]:
    if (first := next(frames, None)) is None:
        return
    (since, shown), tick = first, 0

    def until(end: float) -> Iterator[T]:
        nonlocal tick
        while tick == 0 or tick / fps < end - SLACK * min(end - since, 1 / fps):
            yield shown
            tick += 1

    for time, frame in frames:
        yield from until(time)
        since, shown = time, frame
    yield from until(since + interval)
