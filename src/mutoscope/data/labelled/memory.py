"""A run's own split, kept in its checkpoints, so that a changed folder never has it tested on what it learned from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mutoscope.data.indexes import Record
from mutoscope.media import UnreadableVideo, source_files

BYTES_READ = 2**14


def fingerprint(video: Path) -> str | None:
    """The same under any name: the size and the middle bytes of the file, or of a folder's middle frame."""
    try:
        files = source_files(video)
        with files[len(files) // 2].open("rb") as file:
            size = file.seek(0, 2)
            file.seek(max(size - BYTES_READ, 0) // 2)
            return hashlib.blake2b(b"%d %d " % (len(files), size) + file.read(BYTES_READ), digest_size=8).hexdigest()
    except (OSError, UnreadableVideo):
        return None


@dataclass(frozen=True)
class Memory:
    classes: list[str]
    sides: dict[str, str]
    """By video name."""
    groups: dict[str, str]
    """Their sides."""
    fingerprints: dict[str, str | None] = field(default_factory=dict)
    """By video name. An official list's names need none."""
    place: str | None = None
    """A hash of the folder. Elsewhere, the same name may be another video's."""

    def recall(self, records: Sequence[Record], fingerprints: dict[str, str | None], place: str) -> dict[str, str]:
        """The name under which the run met each of these videos, if it did."""
        # Of videos that seem alike, the one that was trained on comes last, and so stands for all.
        met = sorted(self.fingerprints, key=lambda name: self.sides[name] != "test")
        by_content = {self.fingerprints[name]: name for name in met if self.fingerprints[name]}
        names = {}
        for record in records:
            content = fingerprints.get(record.name)
            if record.name in self.sides and self.fingerprints.get(record.name) in (None, content):
                names[record.name] = record.name
            elif content in by_content:
                names[record.name] = by_content[content]
            elif record.name in self.sides and place == self.place:  # encoded anew
                names[record.name] = record.name
        return names

    def sides_of(self, records: Sequence[Record], recalled: dict[str, str]) -> dict[str, str]:
        """A new video takes the side that it is given, or its group's, or else is tested on."""
        return {
            record.name: self.sides[recalled[record.name]]
            if record.name in recalled
            else record.split or self.groups.get(record.group or "", "test")
            for record in records
        }

    def with_later(self, later: Self) -> Self:
        fingerprints = self.fingerprints | later.fingerprints
        return type(self)(self.classes, self.sides | later.sides, later.groups | self.groups, fingerprints, later.place)
