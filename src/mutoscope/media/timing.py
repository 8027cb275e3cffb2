"""When frames are shown: frame rates, resampling, spans of time and held frames."""

import math
from collections.abc import Iterable, Iterator
from itertools import takewhile
from statistics import fmean, mode
from typing import NamedTuple

import numpy as np

type Span = tuple[float, float]

USUAL_FPS = 25.0
# Steps in seconds beyond which timestamps start afresh, as where recordings were joined. The second is FFmpeg's own.
FURTHEST_BACK, FURTHEST_AHEAD = -0.25, 10.0
# A frame takes over this share of an interval early, or rounded timestamps would repeat one frame and drop the next.
SLACK = 0.45
# A rate is variable if over a tenth of the intervals are over a quarter off the usual one.
UNEVEN_BY, UNEVEN_SHARE = 0.25, 0.1
EPSILON = 1e-6  # seconds; keeps rounding from moving a frame across the edge of a span
GIF_TICK = 10  # milliseconds, to which a GIF's durations are rounded
STILL_DURATION = 100  # milliseconds, which FFmpeg gives a GIF that stores none
ROUNDED_RATES = (8, 12, 15, 16, 24, 30)  # common rates whose interval a GIF can't store


class FrameRate(NamedTuple):
    fps: float
    """The mean, if it is variable."""
    variable: bool


class Timeline:
    """Follows one video as it is read.

    Attributes:
        notes: Short clauses about what reading did that a report must tell.
    """

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._times: list[float] = []

    def note(self, *clauses: str) -> None:
        """Add the clauses that `notes` doesn't have yet."""
        self.notes += [clause for clause in clauses if clause not in self.notes]

    def note_damage(self, count: int) -> None:
        """Say how many frames have been left out so far."""
        if count:
            frames = "1 damaged frame was" if count == 1 else f"{count} damaged frames were"
            self.notes[:] = [*(note for note in self.notes if not note.endswith(" left out")), f"{frames} left out"]

    def follow[T](
        self,
        frames: Iterable[tuple[float | None, T]],
        interval: float,
        fps: float | None = None,
        span: Span | None = None,
    ) -> Iterator[T]:
        """Return every frame or, given `fps`, the one on show at each tick of that rate.

        Args:
            frames: Each with its timestamp in seconds, if it has one.
            interval: The declared seconds from frame to frame, for where timestamps are missing or start afresh.
            fps: The rate to resample to.
            span: The start and end to keep, in seconds from the first frame.
        """
        interval = min(interval, FURTHEST_AHEAD)  # or a wrong header could repeat one frame without end
        timed = self._timed(frames, interval)
        if fps is not None:
            timed = _resampled(timed, interval, fps)
        start, end = span or (0, math.inf)
        until_end = takewhile(lambda item: item[0] < end - EPSILON, timed)
        return (frame for time, frame in until_end if time >= start - EPSILON)

    def rate(self) -> FrameRate | None:
        """Return the rate of the frames so far, or None for a single frame or a source without timestamps."""
        gaps = np.diff(self._times)
        if not gaps.any():
            return None
        usual = np.sort(gaps)[len(gaps) // 2]
        even = np.abs(gaps - usual) < UNEVEN_BY * usual
        variable = bool(even.mean() < 1 - UNEVEN_SHARE)
        return FrameRate(float(1 / (gaps if variable else gaps[even]).mean()), variable)

    def _timed[T](self, frames: Iterable[tuple[float | None, T]], interval: float) -> Iterator[tuple[float, T]]:
        """Yield frames with times that start at 0 and never fall."""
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


def _resampled[T](frames: Iterator[tuple[float, T]], interval: float, fps: float) -> Iterator[tuple[float, T]]:
    if (first := next(frames, None)) is None:
        return
    (since, shown), tick = first, 0

    def until(end: float) -> Iterator[tuple[float, T]]:
        nonlocal tick
        while tick == 0 or tick / fps < end - SLACK * min(end - since, 1 / fps):
            yield tick / fps, shown
            tick += 1

    for time, frame in frames:
        yield from until(time)
        since, shown = time, frame
    yield from until(since + interval)


def frames_in_span(length: int, span: Span | None) -> slice:
    """Return the frames in `span`, for a source without timestamps."""
    start, end = (math.ceil(min((time - EPSILON) * USUAL_FPS, length)) for time in span or (0, math.inf))
    return slice(start, end)


class Holds(NamedTuple):
    """How an animation's stored frames are repeated. Its writer merges equal frames into one that lasts longer."""

    durations: list[int]
    """Of the stored frames, in milliseconds."""
    step: float
    """The milliseconds that one frame lasted before the merging."""

    @classmethod
    def of(cls, durations: list[int]) -> Holds:
        """Return the holds with the step that best explains `durations`."""
        shortest = min(durations)
        if len(durations) == 1 and shortest > STILL_DURATION:  # frozen throughout, so nothing tells its rate
            return cls(durations, 1000 / USUAL_FPS)
        jittered = fmean(duration for duration in durations if duration <= min(shortest + GIF_TICK, shortest * 1.5))
        steps = [jittered, *(1000 / fps for fps in ROUNDED_RATES if 0 < 1000 / fps - shortest < GIF_TICK)]
        if (divisor := math.gcd(*durations)) > GIF_TICK and durations.count(mode(durations)) <= len(durations) / 2:
            steps.append(divisor)  # every frame may be a held one
        fitting = (step for step in steps if all(abs(math.remainder(time, step)) < GIF_TICK for time in durations))
        return cls(durations, next(fitting, jittered))

    @property
    def repeats(self) -> list[int]:
        return [max(round(min(time, FURTHEST_AHEAD * 1000) / self.step), 1) for time in self.durations]

    def expand[T](self, frames: Iterable[T], timeline: Timeline) -> Iterator[tuple[float, T]]:
        """Yield each stored frame as often as it is held, with its time in seconds."""
        repeats, now = self.repeats, 0.0
        if sum(repeats) > len(repeats):
            timeline.note(f"its held frames were repeated, which makes {sum(repeats)} frames of {len(repeats)}")
        for frame, duration, count in zip(frames, self.durations, repeats, strict=False):
            for _ in range(count):
                yield now, frame
                now += min(duration / 1000, FURTHEST_AHEAD) / count
