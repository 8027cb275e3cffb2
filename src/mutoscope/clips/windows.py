"""Clips along a recording, in one pass: for its timeline, or for its labelled segments."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np

from mutoscope.clips.offsets import Clip, sliding_clips
from mutoscope.clips.reader import Cut, Decoding, SlidingFrames, as_seen, cut_clips, read_frames
from mutoscope.clips.spec import ClipSpec
from mutoscope.clips.videos import Video, timed_rate
from mutoscope.media import USUAL_FPS, Decoder, Timeline


class Recording:
    """A whole video, whose windows are clips that are centred on every `spec.hop`-th frame.

    The first and last frames are held to fill the windows at its ends, and a window's `start` is its centre's frame.

    Attributes:
        fps: The rate at which its frames are counted.
        seconds: Its length, once it has been read to its end.
        notes: What reading did to it.
    """

    def __init__(self, video: Video, spec: ClipSpec, decoder: Decoder = "pyav") -> None:
        own_rate = timed_rate(video)
        self.fps, self.seconds = USUAL_FPS if own_rate is None else spec.fps or own_rate, 0.0
        self.video, self.spec = video._replace(span=None), replace(spec, fps=self.fps)
        if spec.frames > 1:  # windows overlap by half, which finds a segment's ends more exactly
            self.spec = replace(self.spec, every=None)
        self._decoding = Decoding(decoder, 1, timeline := Timeline())
        self.notes = timeline.notes

    def windows_in(self, segment: Video, number: int) -> list[Clip]:
        """Return the windows whose centres lie in a segment, or else one at its middle, as video `number`."""
        hop, span = self.spec.hop, segment.span or (0, 0)
        first, end = (math.ceil(time * self.fps / hop - 1e-6) * hop for time in span)
        centres = range(first, end, hop) or [int(sum(span) / 2 * self.fps)]
        return [Clip(number, centre, self.spec.stride) for centre in centres]

    def windows(self, chosen: Sequence[Clip] | None = None) -> Iterator[Cut]:
        """Yield these windows, as far as the recording lasts, or else all."""
        spec, before = self.spec, (self.spec.span - 1) // 2
        if chosen is None:
            return cut_clips(self._padded(SlidingFrames(spec, before)), sliding_clips(spec), spec.frames)
        wanted = {time - before for clip in chosen for time in clip.times(spec.frames)}
        return cut_clips(self._padded(wanted), sorted(chosen, key=lambda clip: clip.start), spec.frames)

    def _padded(self, wanted: Container[int]) -> Iterator[np.ndarray]:
        """A frame that is not wanted comes as the latest one that was."""
        spec, before = self.spec, (self.spec.span - 1) // 2
        for time, frame in enumerate(read_frames(self.video, spec, self._decoding)):
            if time == 0 or time in wanted:
                latest = as_seen(frame, spec)
            self.seconds = (time + 1) / self.fps
            yield from repeat(latest, 1 if time else 1 + before)
        yield from repeat(latest, spec.span - 1 - before)
