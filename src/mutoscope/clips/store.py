"""Videos that are decoded once into the cache, so that training can read any clip at any step."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np

from mutoscope.clips.cache import Cache, Entry, Info, Payload
from mutoscope.clips.offsets import Clip
from mutoscope.clips.reader import (
    Cut,
    Decoding,
    expected_frames,
    from_jpeg,
    read_clips,
    read_frames,
    resize,
    to_jpeg,
)
from mutoscope.clips.spec import ClipSpec
from mutoscope.clips.videos import Video, content_id
from mutoscope.media import Decoder, Reading, Skipped, Timeline
from mutoscope.seeds import hash_of
from mutoscope.text import printable

# Raise this whenever the same file would give other pixels, or be refused for another cause.
VERSION = 3
JPEG_BYTES_A_PIXEL = 0.5
# Below this, JPEGs are kept once decoded: for a small network, decoding them is half of a step.
MOST_PIXELS_KEPT = 2**25


class Frames(Protocol):
    """Videos, any part of which can be read."""

    lengths: np.ndarray
    """Each video's number of frames."""
    sizes: np.ndarray
    """`(videos, 2)`: the height and width of each one's frames."""

    def read(self, video: int, frames: slice = slice(None)) -> np.ndarray:
        """Return uint8 `(T, H, W, 3)`."""


def cache_videos(videos: Sequence[Video], spec: ClipSpec, decoder: Decoder = "pyav") -> list[Entry | Skipped]:
    """Return each video's entry, or why it has none.

    An entry holds every frame, or only the spec's `per_video` clips, end to end: as JPEGs if it is `augmentable`.
    """
    (height, width), settings = spec.size, spec.crop + Reading(spec.fps, decoder).suffix
    if spec.per_video:
        settings = f"{spec.per_video}x{spec.frames}-stride{spec.stride}-{settings}"
    cache = Cache("samples" if spec.augmentable else "frames", f"{width}x{height}-{settings}", VERSION)

    def make(video: Video, info: Info, threads: int) -> Payload:
        timeline = Timeline()
        yield from (_jpegs if spec.augmentable else _raw)(video, spec, Decoding(decoder, threads, timeline), info)
        info |= {"rate": timeline.rate(), "notes": timeline.notes}

    def bytes_of(video: Video) -> float:
        if spec.augmentable and spec.per_video:
            return spec.per_video * spec.frames * height * width * JPEG_BYTES_A_PIXEL
        frames = expected_frames(video, spec)
        if spec.per_video:
            frames = min(spec.per_video, max(frames - spec.span + 1, 1)) * spec.frames
        return frames * height * width * 3

    def key_of(video: Video) -> str:  # a file's suffix may decide how it is read
        return hash_of((content_id(video), video.path.suffix.lower() if video.path.is_file() else ""))

    return cache.fetch(videos, key_of, make, bytes_of)


def reading_notes(entries: Mapping[Path, Entry]) -> list[str]:
    """Return a line for each video that was scaled, deinterlaced or repaired on its way into the cache."""
    return [
        printable(f"{path}: {', '.join(entry.info['notes'])}") for path, entry in entries.items() if entry.info["notes"]
    ]


def _raw(video: Video, spec: ClipSpec, decoding: Decoding, info: Info) -> Payload:
    frames = (resize(frame, spec) for frame in read_frames(video, spec, decoding))
    if spec.per_video:
        distinct = dict(read_clips(video, spec, None, decoding))  # a short video has fewer places than clips
        frames = (frame for clip in distinct.values() for frame in clip)
    for length, frame in enumerate(frames, 1):
        info |= {"length": length, "size": spec.size}
        yield np.ascontiguousarray(frame).data


def _jpegs(video: Video, spec: ClipSpec, decoding: Decoding, info: Info) -> Payload:
    jpegs = [jpeg for _, frames in read_clips(video, spec, None, decoding, to_jpeg) for jpeg in frames]
    offsets = np.cumsum([0, *map(len, jpegs)]).tolist()
    info |= {"length": len(jpegs), "size": from_jpeg(jpegs[0]).shape[:2], "offsets": offsets}
    return jpegs


class FrameStore:
    """Reads frames from the entries of `cache_videos`, whose places here are their numbers."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.lengths = np.array([entry.info["length"] for entry in entries], np.int64)
        self.sizes = np.array([entry.info["size"] for entry in entries], np.int64).reshape(-1, 2)
        self._keeps = self.lengths @ self.sizes.prod(1) <= MOST_PIXELS_KEPT
        self._kept: dict[tuple[int, slice], np.ndarray] = {}

    def read(self, video: int, frames: slice = slice(None)) -> np.ndarray:
        """Return uint8 `(T, H, W, 3)`. Raw frames are a read-only view, which holds a file open while it lives."""
        entry = self.entries[video]
        if (kept := self._kept.get((video, frames))) is not None:
            return kept
        with entry.open() as file:
            if "offsets" not in entry.info:
                # Mapped anew for each read: a lasting map would keep a descriptor, and every page that it had touched.
                shape = (entry.info["length"], *entry.info["size"], 3)
                return np.asarray(np.memmap(file, np.uint8, "r", shape=shape))[frames]
            times = range(entry.info["length"])[frames]
            offsets = entry.info["offsets"][times[0] : times[-1] + 2]
            file.seek(offsets[0])
            pixels = np.array([from_jpeg(file.read(end - start)) for start, end in pairwise(offsets)])[:: times.step]
        return self._kept.setdefault((video, frames), pixels) if self._keeps else pixels


def cut_stored(frames: Frames, clips: Sequence[Clip], length: int) -> Iterator[Cut]:
    """Yield clips of `length` frames from videos that are cached or built in."""
    for clip in clips:
        times = clip.times(length)
        yield clip, frames.read(clip.video, slice(times.start, times.stop, times.step))
