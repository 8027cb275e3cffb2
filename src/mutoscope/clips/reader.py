"""The clip reader: a video, a `ClipSpec` and offsets, to uint8 clips, in memory that doesn't grow with the video."""

import io
import math
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
lazy import cv2

from mutoscope.clips.faces import face_box
from mutoscope.clips.offsets import Clip, even_clips, sliding_clips
from mutoscope.clips.spec import ClipSpec
from mutoscope.clips.videos import Video
from mutoscope.host import usable_cores
from mutoscope.media import (
    Decoder,
    Reading,
    Timeline,
    UnreadableVideo,
    declared_frames,
    fit_frame,
    frame_rate,
    iter_frames,
)

type Cut[Frame = np.ndarray] = tuple[Clip, Sequence[Frame] | np.ndarray]
"""A clip's place and its frames, which are uint8 `(H, W, 3)`."""

JPEG_QUALITY = 90
MOST_READERS, MOST_FRAMES_REPEATED = 8, 16
# More at once is no quicker on a CPU, and takes gigabytes.
MOST_CLIPS_AT_ONCE, MOST_PIXELS_AT_ONCE = 128, 25 * 2 * 224**2


class Decoding(NamedTuple):
    """How a video is decoded. Its `timeline`, if it has one, then holds the frame rate and the notes for a report."""

    decoder: Decoder = "pyav"
    threads: int = 1
    timeline: Timeline | None = None


PLAINLY = Decoding()


def read_frames(
    video: Video, spec: ClipSpec, decoding: Decoding = PLAINLY, wanted: Container[int] | None = None
) -> Iterator[np.ndarray]:
    """Yield a video's frames at the spec's rate and their own size: only the face, if that is the crop."""
    reading, box = Reading(spec.fps, decoding.decoder, video.span), (slice(None), slice(None))
    if spec.crop == "face":
        box = face_box(video.path, iter_frames(video.source, decoding.threads, reading))
    return (frame[box] for frame in iter_frames(video.source, decoding.threads, reading, decoding.timeline, wanted))


def resize(frame: np.ndarray, spec: ClipSpec) -> np.ndarray:
    return fit_frame(frame, *spec.frame_size(*frame.shape[:2]), spec.crop)


def to_jpeg(frame: np.ndarray, spec: ClipSpec) -> bytes:
    # Pillow gives the same pixels, but lets no other thread run meanwhile.
    bgr = cv2.cvtColor(resize(frame, spec), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def from_jpeg(encoded: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(encoded), formats=["JPEG"]))


def as_seen(frame: np.ndarray, spec: ClipSpec) -> np.ndarray:
    """Return the pixels that the cache would give for a frame."""
    return from_jpeg(to_jpeg(frame, spec)) if spec.augmentable else resize(frame, spec)


def cut_clips[Frame](frames: Iterable[Frame], clips: Iterable[Clip], length: int) -> Iterator[Cut[Frame]]:
    """Cut clips of `length` frames, in the order of their starts, in one pass that ends with either of the two."""
    held: dict[int, Frame] = {}
    numbered = enumerate(frames)
    for clip in clips:
        times = clip.times(length)
        held = {time: frame for time, frame in held.items() if time >= clip.start}
        while times[-1] not in held:
            if (following := next(numbered, None)) is None:
                return
            if following[0] >= clip.start:
                held[following[0]] = following[1]
        yield clip, [held[time] for time in times]


@dataclass(frozen=True)
class SlidingFrames:
    """The frames that `sliding_clips` take, if the first clip starts `before` the video."""

    spec: ClipSpec
    before: int = 0

    def __contains__(self, time: Any) -> bool:
        offsets = range((time + self.before) % self.spec.hop, self.spec.span, self.spec.hop)
        return any(offset % self.spec.stride == 0 for offset in offsets)


def read_clips(
    video: Video,
    spec: ClipSpec,
    clips: Sequence[Clip] | None = None,
    decoding: Decoding = PLAINLY,
    prepare: Callable[[np.ndarray, ClipSpec], Any] = as_seen,
) -> Iterator[Cut[Any]]:
    """Yield these clips of a video, or else the ones that stand for all of it.

    A video that is shorter than a clip is stretched to one, except for fine-tuning.

    Raises:
        UnreadableVideo: If it is damaged or too short, which may show only after some clips.
    """
    length, latest = 0, deque[Any](maxlen=spec.frames)

    def frames(wanted: Container[int]) -> Iterator[Any]:
        nonlocal length
        for length, frame in enumerate(read_frames(video, spec, decoding, wanted), 1):
            latest.append(prepare(frame, spec) if length - 1 in wanted else None)
            yield latest[-1]

    def frames_of(chosen: Sequence[Clip]) -> Iterator[Any]:
        return frames({time for clip in chosen for time in clip.times(spec.frames)})

    if clips is not None:
        yield from cut_clips(frames_of(clips), sorted(clips), spec.frames)
        if length <= max(clip.times(spec.frames)[-1] for clip in clips):
            raise UnreadableVideo(video.path, "it became shorter while it was being read")
    elif spec.per_video is None:
        yield from cut_clips(frames(SlidingFrames(spec)), sliding_clips(spec), spec.frames)
        # Clips of consecutive frames that hardly overlap may leave much of the end out. One more then covers it.
        abut = spec.stride == 1 and spec.frames / 2 < spec.hop <= spec.frames < length
        if abut and (length - spec.frames) % spec.hop > max(spec.hop / 4, spec.hop - MOST_FRAMES_REPEATED):
            yield Clip(0, length - spec.frames, 1), list(latest)
    else:
        # A declared length is often wrong. Decoding shows that, and the video is then read again.
        length, assumed = round(expected_frames(video, spec)), None
        while assumed != length:
            assumed, even = length, even_clips(length, spec.per_video, spec)
            cuts = list(cut_clips(stream := frames_of(even), even, spec.frames))
            deque(stream, maxlen=0)
        yield from cuts
    if length < spec.span and spec.augmentable:
        raise UnreadableVideo(video.path, too_short(length, spec))
    if length < spec.span:
        times = np.linspace(0, length - 1, spec.frames).round().astype(int).tolist()
        whole = list(frames(set(times)))
        yield from [(Clip(0, 0, 1), [whole[time] for time in times])] * (spec.per_video or 1)


def expected_frames(video: Video, spec: ClipSpec) -> float:
    """Return about how many frames a video has, without decoding it."""
    whole = declared_frames(video.source, spec.fps)
    if video.span is None:
        return whole
    start, end = (min(time * (spec.fps or frame_rate(video.path)), whole) for time in video.span)
    return end - start


def too_short(length: int, spec: ClipSpec) -> str:
    at_rate = f" at {spec.fps:g} frames a second" if spec.fps else ""
    return f"it has {length} of the {spec.span} frames that a clip needs{at_rate}"


def stack_clips(cuts: Iterable[Cut], spec: ClipSpec, count: int) -> Tensor:
    """Crop, mirror and reverse `count` clips into uint8 `(B, T, 3, H, W)`, channels-last in memory."""
    batch, (height, width) = np.empty((count, spec.frames, *spec.size, 3), np.uint8), spec.size
    for pixels, (clip, frames) in zip(batch[:, :: -1 if spec.reverse else 1], cuts, strict=True):
        top, left = clip.corner(frames[0].shape, spec.size)
        crop = np.asarray(frames)[:, top : top + height, left : left + width]
        if clip.mirrored:
            for channel in range(3):  # a channel at a time is several times faster than three bytes at a time
                pixels[..., channel] = crop[:, :, ::-1, channel]
        else:
            pixels[:] = crop
    return torch.from_numpy(batch).movedim(-1, 2)


def clips_at_once(spec: ClipSpec) -> int:
    return min(max(MOST_PIXELS_AT_ONCE // (spec.frames * math.prod(spec.size)), 1), MOST_CLIPS_AT_ONCE)


def interleaved[T](readers: Iterator[Iterator[T]]) -> Iterator[T]:
    """Yield everything that `readers` yield. Several run at once, each one item ahead."""
    width = min(usable_cores(), MOST_READERS)
    with ThreadPoolExecutor(width) as pool:
        running = deque((reader, pool.submit(next, reader, None)) for reader in islice(readers, width))
        while running:
            reader, future = running.popleft()
            item = future.result()
            if following := (next(readers, None) if item is None else reader):
                running.append((following, pool.submit(next, following, None)))
            if item is not None:
                yield item
