"""Where clips lie in videos. Training, scoring and inference differ only in which of these they call.

Each is a pure function of the videos' lengths and a seed.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from mutoscope.clips.spec import ClipSpec, span

type Lengths = Sequence[int] | np.ndarray


class Clip(NamedTuple):
    """One clip's place. Where frames have a margin, `down` and `across` are the shares of it before the crop."""

    video: int
    start: int
    stride: int
    mirrored: bool = False
    down: float = 0.5
    across: float = 0.5

    def times(self, frames: int) -> range:
        return range(self.start, self.start + span(frames, self.stride), self.stride)

    def corner(self, frame: Sequence[int], size: Sequence[int]) -> tuple[int, int]:
        """Return the top and left of the crop, in a frame of this shape."""
        return int(self.down * (frame[0] - size[0] + 1)), int(self.across * (frame[1] - size[1] + 1))


def count_offsets(lengths: Lengths, spec: ClipSpec) -> np.ndarray:
    """Return at how many frames a clip can start, as `(videos, strides)`."""
    spans = [span(spec.frames, stride) for stride in spec.strides]
    return np.maximum(np.asarray(lengths, np.int64)[:, None] - spans + 1, 0)


def random_clips(lengths: np.ndarray, count: int, spec: ClipSpec, seed: int) -> list[Clip]:
    """Sample clips for training, with replacement: uniformly a video, then a stride that fits, then an offset."""
    random = np.random.default_rng(seed)
    videos = random.integers(len(lengths), size=count)
    offsets = count_offsets(lengths[videos], spec)
    chosen = random.integers(np.count_nonzero(offsets, axis=1))  # strides ascend, so those that fit come first
    starts = random.integers(offsets[np.arange(count), chosen])
    mirrored = (random.random(count) < 0.5) & spec.mirror
    return list(map(Clip, videos.tolist(), starts.tolist(), np.take(spec.strides, chosen).tolist(), mirrored.tolist()))


def random_crops(lengths: np.ndarray, count: int, spec: ClipSpec, seed: int) -> list[Clip]:
    """Sample clips for fine-tuning: one of the `even_clips` that a video is cached as, and a crop of it."""
    random, clips = np.random.default_rng(seed), []
    for _ in range(count):
        video = int(random.integers(len(lengths)))
        start = int(random.integers(lengths[video] // spec.frames)) * spec.frames
        down, across, coin = random.random(3).tolist()
        clips.append(Clip(video, start, 1, spec.mirror and coin < 0.5, down, across))
    return clips


def distinct_clips(lengths: Lengths, count: int, spec: ClipSpec, seed: int) -> list[Clip]:
    """Sample clips for scoring: without replacement, in random order, and all there are if those are too few.

    No video gives a second clip before each has given one, and so on.
    """
    random = np.random.default_rng(seed)
    offsets = count_offsets(lengths, spec)
    available = offsets.sum(axis=1)
    shares = np.zeros_like(available)
    while (wanted := count - shares.sum()) > 0 and (not_spent := np.flatnonzero(shares < available)).size:
        shares[random.permutation(not_spent)[:wanted]] += 1

    clips = []
    for video in np.flatnonzero(shares).tolist():
        # A video's clips are numbered through its first stride's offsets, then its second's.
        firsts = offsets[video].cumsum() - offsets[video]
        for number in random.choice(available[video], shares[video], replace=False):
            chosen = int(firsts.searchsorted(number, side="right")) - 1
            mirrored = random.random() < 0.5 and spec.mirror
            clips.append(Clip(video, int(number - firsts[chosen]), spec.strides[chosen], mirrored))
    return [clips[index] for index in random.permutation(len(clips))]


def even_clips(length: int, count: int, spec: ClipSpec) -> list[Clip]:
    """Return clips for recognition, at equal steps from a video's start to its end."""
    starts = np.linspace(0, max(length - spec.span, 0), count).round().astype(int)
    return [Clip(0, start, spec.stride) for start in starts.tolist()]


def sliding_clips(spec: ClipSpec) -> Iterator[Clip]:
    """Return endless clips for recognition, which cover a video of any length."""
    return (Clip(0, start, spec.stride) for start in count(0, spec.hop))
