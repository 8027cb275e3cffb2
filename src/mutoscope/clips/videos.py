"""A video, its identity, and the index of those that were found."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import torch

from mutoscope.clips.cache import Cache
from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.media import (
    Skipped,
    UnreadableVideo,
    content_digest,
    file_states,
    find_videos,
    is_video_file,
    read_header,
    reading_from,
)
from mutoscope.seeds import hash_of
from mutoscope.text import counted, listed, read_text, track

type Named = str | Path | np.ndarray | torch.Tensor | Sequence[str | Path | np.ndarray | torch.Tensor]

QUICK_TO_HASH = 2**17  # bytes


class Video(NamedTuple):
    """A file, a folder of frames, a strip, a stack or an array, or a span of time in one.

    Attributes:
        path: Its address, as from `find_videos`.
        label: Its class.
        split: train, validation or test, if its dataset says which.
        group: Videos of one group, such as one person's, stay in one split.
        name: What results call it, wherever the dataset lies: by default, its path within the dataset.
        span: Its start and end in seconds, if it is only part of the source.
        pixels: The frames, if they are in memory. `path` is then only a name.
        id: Its `content_id`, once the index has been told to `identify` it.
    """

    path: Path
    label: str = ""
    split: str | None = None
    group: str | None = None
    name: str = ""
    span: tuple[float, float] | None = None
    pixels: np.ndarray | None = None
    id: str = ""

    @property
    def source(self) -> Path | np.ndarray:
        return self.path if self.pixels is None else self.pixels

    @property
    def whole(self) -> Video:
        """The recording that it is a segment of, or else itself."""
        return self._replace(name=self.recording, span=None, id="") if self.span else self

    @property
    def recording(self) -> str:
        """The name of the whole that it is a segment of, or else its own."""
        return self.name.rpartition(" at ")[0] or self.name if self.span else self.name


def content_id(video: Video) -> str:
    """Return a hash of a video's bytes and span. Neither its name nor its place counts."""
    return video.id or hash_of(
        (_digest(video.path) if video.pixels is None else content_digest(video.pixels), video.span)
    )


def timed_rate(video: Video) -> float | None:
    """Return a video file's declared frame rate. Arrays, images and files that can't be read have none."""
    with suppress(UnreadableVideo):
        return read_header(video.path).fps if video.pixels is None and is_video_file(video.path) else None
    return None


def _digest(path: Path) -> str:
    with reading_from(path):
        states = file_states(path)
    if len(states) == 1 and states[0][1].st_size <= QUICK_TO_HASH:
        return content_digest(path)
    # Kept for as long as the files are untouched. The change time catches a swap that keeps size and date.
    key = hash_of((str(path.resolve()), [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states]))
    cache = Cache("digests", "sha256", 1)
    if entry := cache.get(key):
        return entry.info["digest"]
    cache.put(key, {"digest": (digest := content_digest(path))})
    return digest


@dataclass
class Report:
    """What a datamodule has found, and what it has left out.

    Attributes:
        source: Where it looked.
        found: The clauses of its summary.
        skipped: What can't be used, and why.
        notes: Further lines.
        partial: Whether this copy of a dataset lacks videos.
        counts: The numbers behind the clauses, for JSON.
    """

    source: str
    found: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    partial: bool = False
    counts: dict[str, Any] = field(default_factory=dict)

    def summary(self) -> str:
        return f"{self.source}: {'; '.join(self.found)}" if self.found else self.source

    def details(self) -> str:
        return "\n".join([self.summary(), *self.notes, listed(self.skipped)]).rstrip()

    def as_json(self) -> dict[str, Any]:
        return {"source": self.source, "skipped": list(map(asdict, self.skipped)), "notes": self.notes} | self.counts


@dataclass
class VideoIndex:
    """The videos under a root or in a list, and each thing that was passed over.

    Attributes:
        source: What messages call them: as a rule, their folder.
        videos: In natural order, or the list's.
        skipped: What can't be used, and why.
        missing: Videos that are listed, and not there.
        notes: What a report must add.
        published: How many videos a named dataset has when it is whole.
        official: Whether the videos and their splits are from a dataset's official lists.
    """

    source: str
    videos: list[Video]
    skipped: list[Skipped] = field(default_factory=list)
    missing: list[Video] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    published: int | None = None
    official: bool = False

    @classmethod
    def under(cls, root: Path) -> VideoIndex:
        return cls(str(root), [Video(path, name=str(path)) for path in find_videos(root)])

    @classmethod
    def named(cls, names: Named) -> VideoIndex:
        """Index videos, arrays, folders of videos and .txt lists. One that isn't there stays, to be named later."""
        if isinstance(names, np.ndarray | torch.Tensor):  # five axes are many videos
            names = list(names) if names.ndim == 5 else [names]
        names = [names] if isinstance(names, str | Path) else names
        videos: dict[int | Path, Video] = {}
        for number, name in enumerate(names):
            if isinstance(name, torch.Tensor):
                name = name.detach().cpu().numpy()
            if isinstance(name, np.ndarray):
                videos[number] = Video(Path(f"array {number}"), name=f"array {number}", pixels=name)
                continue
            for named in _listed_in(expand_home(name)):
                paths = find_videos(named) if named.exists() else [named]
                videos |= {path: Video(path, name=str(path)) for path in paths}
        if not videos:
            raise UserError(f"There are no videos in {names[0] if names else 'an empty list'}.")
        return cls("the videos", list(videos.values()))

    def require_videos(self) -> None:
        if not self.videos:
            raise UserError(
                f"There are no videos in {self.source}. Name a folder that holds, at any depth, "
                "video files, GIFs, TIFF stacks, arrays, folders of numbered frames or image strips."
            )

    def require_most_usable(self, unusable: Sequence[Skipped], remedy: str = "") -> None:
        if len(unusable) > len(self.videos) / 2:
            raise UserError(
                f"{len(unusable):,} of {counted(len(self.videos), 'video')} in {self.source} can't be used. "
                f"Mend or remove them{remedy}:\n{listed(unusable)}"
            )

    def identify(self) -> None:
        """Give each video its `id`, and skip copies: one in another split would give its twin's label away."""
        first_with: dict[str, Video] = {}
        videos, self.videos = self.videos, []
        for video in track(videos, "Identifying"):
            try:
                video = video._replace(id=content_id(video))
            except UnreadableVideo:  # reading it will say why
                self.videos.append(video)
                continue
            first = first_with.setdefault(video.id, video)
            is_empty = video.path.is_file() and not video.path.stat().st_size
            if first is video or self.official or is_empty:
                self.videos.append(video)
            else:
                self.skipped.append(Skipped(video.path, f"it is a copy of {first.path}"))

    def report(self, usable: int, found: list[str], skipped: list[Skipped], notes: list[str], **counts: Any) -> Report:
        """Return the report of a datamodule that can use so many of these videos, and has skipped those."""
        skipped, missing = self.skipped + skipped, counts.get("missing", [])
        partial = bool(missing) or usable + len(skipped) < (self.published or 0)
        clauses = {
            f"{len(skipped):,} skipped": skipped,
            f"{len(missing):,} listed and missing": missing,
            f"a partial copy, of {self.published:,} published" if self.published else "a partial copy": partial,
        }
        found = [*found, *(clause for clause, applies in clauses.items() if applies)]
        return Report(self.source, found, skipped, self.notes + notes, partial, counts | {"published": self.published})


def _listed_in(path: Path) -> list[Path]:
    """Return the paths in a .txt file, each of which may have a label after it; or else the path itself."""
    if path.suffix.lower() != ".txt":
        return [path]

    def meant(line: str) -> Path:
        # A path may hold spaces itself, so the longest that exists is taken. Windows' "Copy as path" adds quotes.
        ends = [len(line), *(at for at in reversed(range(len(line))) if line[at] in " \t,")]
        names = [name for end in ends if (name := line[:end].strip().strip('"'))]
        places = (place for name in names for place in (path.parent / name, expand_home(name)))
        return next(filter(os.path.lexists, places), expand_home(names[0]))

    return [meant(line) for line in map(str.strip, read_text(path).splitlines()) if line.strip('", ')]
