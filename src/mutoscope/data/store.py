"""Videos decoded once, into one file of raw frames each.

An entry is named after the identity of its source, and appears by rename, so one that exists is whole and current.
There is no index to fall out of step with them.
"""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from mutoscope.batches import Crop
from mutoscope.console import console, track
from mutoscope.data.faces import find_face
from mutoscope.errors import UserError
from mutoscope.files import cache_root, replacing
from mutoscope.media import UnreadableVideo, fit_frame, iter_frames, source_files

# Raise this whenever the same file would give other pixels, or another verdict.
FORMAT_VERSION = 1


class Skipped(NamedTuple):
    """A video that is left out, and why."""

    path: Path
    cause: str


class Stored(NamedTuple):
    """A video in the cache."""

    path: Path
    entry: str
    length: int


def usable_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class FrameStore:
    """Videos at one frame size. Making it decodes those that the cache lacks.

    Args:
        paths: The videos.
        height: Rows of a frame.
        width: Columns of a frame.
        crop: How frames are brought to that size.
        shortest: Videos with fewer frames are left out.

    Attributes:
        paths: The videos that are usable, in the order given. Their places here are their numbers.
        lengths: Their numbers of frames.
        unreadable: The videos that gave no frames.
        too_short: The videos that gave too few.
    """

    def __init__(
        self, paths: Sequence[Path], height: int, width: int, crop: Crop = "centre", shortest: int = 1
    ) -> None:
        self.frame_shape = (height, width, 3)
        self.frame_bytes = height * width * 3
        self.crop = crop
        self.folder = cache_root().absolute() / "frames" / f"{width}x{height}-{crop}-v{FORMAT_VERSION}"

        outcomes = self._fetch(paths)
        stored = [outcome for outcome in outcomes if isinstance(outcome, Stored)]
        usable = [video for video in stored if video.length >= shortest]

        self.unreadable = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
        self.too_short = [video for video in stored if video.length < shortest]
        self.paths = [video.path for video in usable]
        self.entries = [video.entry for video in usable]
        self.lengths = np.array([video.length for video in usable], np.int64)
        self.cache_bytes = sum(video.length for video in stored) * self.frame_bytes

    def read(self, video: int, frames: slice = slice(None)) -> np.ndarray:
        """A read-only view, uint8 `(T, H, W, 3)`, which holds a file open for as long as it lives."""
        # Mapped anew for each read: a lasting map would keep a descriptor, and every page that it had touched.
        shape = (int(self.lengths[video]), *self.frame_shape)
        try:
            with (self.folder / self.entries[video]).open("rb", buffering=0) as file:
                return np.asarray(np.memmap(file, np.uint8, "r", shape=shape))[frames]
        except FileNotFoundError as error:
            raise UserError(f"The cache in {self.folder} was cleared while in use. Run the command again.") from error

    def _fetch(self, paths: Sequence[Path]) -> list[Stored | Skipped]:
        outcomes: dict[Path, Stored | Skipped] = {}
        missing = {}
        for path in paths:
            try:
                entry = _entry_name(path)
            except UnreadableVideo as error:
                outcomes[path] = Skipped(path, error.cause)
                continue
            if known := self._look_up(path, entry):
                outcomes[path] = known
            else:
                missing[path] = entry
        if missing:
            outcomes.update(zip(missing, self._decode_all(missing), strict=True))
        return [outcomes[path] for path in paths]

    def _look_up(self, path: Path, entry: str) -> Stored | Skipped | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            length, rest = divmod((self.folder / entry).stat().st_size, self.frame_bytes)
            if length and not rest:  # a power cut can leave a renamed file short
                return Stored(path, entry, length)
        with suppress(FileNotFoundError, NotADirectoryError):
            return Skipped(path, self._refusal(entry).read_text("utf-8"))
        return None

    def _refusal(self, entry: str) -> Path:
        """Holds the cause for a video that can't be read, so that it isn't decoded at every start."""
        return (self.folder / entry).with_suffix(".refused")

    def _decode_all(self, entries: dict[Path, str]) -> list[Stored | Skipped]:
        # Threads, as FFmpeg and Pillow release the GIL. Processes would need a `__main__` guard, or break CUDA.
        cores = usable_cores()
        threads_each = max(cores // len(entries), 1)
        stop = threading.Event()

        def decode(path: Path, entry: str) -> Stored | Skipped:
            # Whoever held the lock before may have done it.
            return self._look_up(path, entry) or self._decode(path, entry, threads_each, stop)

        try:
            with self._locked(), ThreadPoolExecutor(cores) as pool:
                try:
                    return list(track(pool.map(decode, entries, entries.values()), "Decoding", len(entries)))
                finally:  # so that Ctrl-C waits for no video to end
                    stop.set()
                    pool.shutdown(cancel_futures=True)
        except OSError as error:
            raise UserError(
                f"Can't write the cache in {self.folder}: {error.strerror}. "
                "Make room there, or set MUTOSCOPE_CACHE to another folder."
            ) from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            console.print(f"Waiting for another process, which is filling {self.folder}")
            held = lock.acquire()
        with held:
            for left_by_a_kill in self.folder.glob(".*.partial.*"):
                left_by_a_kill.unlink()
            yield

    def _decode(self, path: Path, entry: str, threads: int, stop: threading.Event) -> Stored | Skipped:
        try:
            with replacing(self.folder / entry) as partial, partial.open("wb") as file:
                for frame in self._fitted_frames(path, threads):
                    if stop.is_set():
                        raise CancelledError
                    file.write(np.ascontiguousarray(frame).data)
                return Stored(path, entry, file.tell() // self.frame_bytes)
        except UnreadableVideo as error:
            if not error.transient:
                with replacing(self._refusal(entry)) as partial:
                    partial.write_text(error.cause, "utf-8", "backslashreplace")
            return Skipped(path, error.cause)

    def _fitted_frames(self, path: Path, threads: int) -> Iterator[np.ndarray]:
        height, width, _ = self.frame_shape
        if self.crop != "face":
            return (fit_frame(frame, height, width, self.crop) for frame in iter_frames(path, threads))
        if (face := find_face(iter_frames(path, threads))) is None:
            raise UnreadableVideo(path, "no face was found in it")
        return (fit_frame(frame[face], height, width) for frame in iter_frames(path, threads))


def _entry_name(path: Path) -> str:
    """A name that changes whenever the video does. The change time catches a swap that keeps size and date."""
    try:
        states = [(file.name, file.stat()) for file in source_files(path)]
    except OSError as error:
        raise UnreadableVideo(path, error.strerror or str(error), transient=True) from error
    identity = str(path.resolve()), [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states]
    return hashlib.blake2b(repr(identity).encode(), digest_size=16).hexdigest() + ".rgb"
