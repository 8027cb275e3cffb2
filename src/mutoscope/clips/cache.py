"""The cache of frames, film pairs, features and digests.

An entry is one file: its payload, then JSON that describes it, then the payload's length. It is named after its key
and appears by rename, so there is no index to fall out of step with the files.
"""

import json
import os
import shutil
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

from filelock import Timeout
from rich.filesize import decimal

from mutoscope.errors import UserError
from mutoscope.files import remove_partials, replacing
from mutoscope.host import usable_cores
from mutoscope.media import Skipped, UnreadableVideo
from mutoscope.storage.cache import Kind, cache_root, lock_of, mark_as_ours
from mutoscope.text import console, track

type Info = dict[str, Any]
type Payload = Iterable[bytes | memoryview]

LENGTH = struct.Struct("<Q")
MOST_QUEUED, SOURCES_SAMPLED = 1024, 32
AMPLE = 4  # times a sample's estimate
REMEDY = "Make room there, as with mutoscope cache --clear, or set MUTOSCOPE_CACHE to another folder."


class Source(Protocol):
    @property
    def path(self) -> Path: ...


class Entry(NamedTuple):
    file: Path
    info: Info
    bytes: int

    def open(self) -> BinaryIO:
        try:
            return self.file.open("rb", buffering=0)
        except FileNotFoundError as error:
            raise UserError(
                f"The cache in {self.file.parent} was cleared while in use. Run the command again."
            ) from error


class Cache:
    """One folder of entries.

    Args:
        kind: What they hold.
        settings: Names all that decides their content, other than their keys.
        version: To be raised whenever the same key and settings would give another entry.
    """

    def __init__(self, kind: Kind, settings: str, version: int) -> None:
        self.folder = cache_root() / kind / f"{settings}-v{version}"

    def get(self, key: str) -> Entry | None:
        """Return an entry if it is whole. A power cut can leave a renamed file short, empty or full of zeros."""
        with suppress(OSError, ValueError), (path := self.folder / key).open("rb", buffering=0) as file:
            end = file.seek(-LENGTH.size, os.SEEK_END)
            (length,) = LENGTH.unpack(file.read())
            if 0 < end - length < 2**26 and file.seek(length) == length:
                return Entry(path, json.loads(file.read(end - length)), end + LENGTH.size)
        return None

    def put(self, key: str, info: Info, payload: Payload = ()) -> None:
        """Keep a small value, without the lock. A full or read-only disk only means working it out again."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            mark_as_ours(self.folder)
            self._write(key, payload, info)

    def fetch[S: Source](
        self,
        sources: Sequence[S],
        key_of: Callable[[S], str],
        make: Callable[[S, Info, int], Payload],
        bytes_of: Callable[[S], float],
        description: str = "Decoding",
        most_at_once: int | None = None,
    ) -> list[Entry | Skipped]:
        """Return each source's entry, or why it has none. Those that the cache lacks are made in parallel.

        Args:
            sources: Videos or films.
            key_of: A source's key, which follows from its content.
            make: Yields a source's payload with so many threads, and fills in its info.
            bytes_of: About how large a source's entry will be.
            description: For the progress bar.
            most_at_once: How many entries may be made at once: by default, one a core.
        """
        keys: list[str | UnreadableVideo] = []
        for source in track(sources, "Identifying"):
            try:
                keys.append(key_of(source))
            except UnreadableVideo as error:
                keys.append(error)
        by_key = {key: source for key, source in zip(keys, sources, strict=True) if isinstance(key, str)}
        found: dict[Any, Entry | UnreadableVideo | None] = {key: self.get(key) for key in by_key}
        if not all(found.values()):
            with self.locked():
                found = {key: entry or self.get(key) for key, entry in found.items()}  # another process's work
                missing = {key: source for key, source in by_key.items() if not found[key]}
                self._require_room(list(missing.values()), bytes_of)
                found |= self._fill(missing, make, description, most_at_once or usable_cores())
        return [_outcome(source.path, found.get(key) or key) for source, key in zip(sources, keys, strict=True)]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for writing. A fault of the disk leaves the block as a `UserError`."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = lock_of(self.folder)
            try:
                held = lock.acquire(blocking=False)
            except Timeout:
                console.print(f"Waiting for another process, which is filling {self.folder}")
                held = lock.acquire()
            with held:
                mark_as_ours(self.folder)
                remove_partials(self.folder)
                yield
        except OSError as error:
            raise UserError(f"Can't write the cache in {self.folder}: {error.strerror}. {REMEDY}") from error

    def _fill[S: Source](
        self, missing: dict[str, S], make: Callable[[S, Info, int], Payload], description: str, most_at_once: int
    ) -> dict[str, Entry | UnreadableVideo]:
        at_once, stop = max(min(len(missing), usable_cores(), most_at_once), 1), threading.Event()

        def make_entry(key: str) -> Entry | UnreadableVideo:
            info: Info = {}
            try:
                return self._write(key, make(missing[key], info, usable_cores() // at_once), info, stop)
            except UnreadableVideo as error:
                if error.transient or error.path != missing[key].path:
                    return error
                return self._write(key, [], {"refused": error.cause})  # so that it isn't decoded at every start

        # Threads, as FFmpeg, Pillow and OpenCV release the GIL. Processes would need a `__main__` guard, or break CUDA.
        with ThreadPoolExecutor(at_once) as pool:
            try:
                made = track(pool.map(make_entry, missing, buffersize=MOST_QUEUED), description, len(missing))
                return dict(zip(missing, made, strict=True))
            finally:  # so that Ctrl-C waits for no video to end
                stop.set()
                pool.shutdown(cancel_futures=True)

    def _write(self, key: str, payload: Payload, info: Info, stop: threading.Event | None = None) -> Entry:
        with replacing(self.folder / key) as partial, partial.open("wb") as file:
            for chunk in payload:
                if stop and stop.is_set():
                    raise CancelledError
                file.write(chunk)
            file.write(json.dumps(info).encode() + LENGTH.pack(file.tell()))
            return Entry(self.folder / key, info, file.tell())

    def _require_room[S](self, sources: Sequence[S], bytes_of: Callable[[S], float]) -> None:
        """Refuse if the entries won't fit. A sample can show that they will, but only all sources that they won't."""

        def size(source: S) -> float:
            try:
                return bytes_of(source)
            except UnreadableVideo, OSError:  # it will be skipped
                return 0

        free = shutil.disk_usage(self.folder).free
        sample = list(map(size, sources[:: len(sources) // SOURCES_SAMPLED + 1]))
        if AMPLE * sum(sample) * len(sources) <= free * len(sample):
            return
        if (needed := int(sum(map(size, track(sources, "Measuring"))))) > free:
            raise UserError(
                f"The cache in {self.folder} needs about {decimal(needed)} more, and {decimal(free)} is free. {REMEDY}"
            )


def _outcome(path: Path, made: Any) -> Entry | Skipped:
    if isinstance(made, UnreadableVideo):
        return Skipped(path, made.cause if made.path == path else f"{made.path}: {made.cause}")
    return Skipped(path, made.info["refused"]) if "refused" in made.info else made
