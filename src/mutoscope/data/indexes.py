"""What a dataset is: one function from its folder to records, and what to say when it isn't there."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mutoscope.clips import Video, VideoIndex
from mutoscope.errors import UserError
from mutoscope.media import find_videos

Record = Video
"""One video of a dataset, as its index gives it: a `path` and a `label`, and perhaps a `split` and a `group`."""


@dataclass(frozen=True)
class PublishedDataset:
    """How to find a dataset, and what to say when it isn't there."""

    name: str
    index: Callable[[Path], list[Record]]
    folder_names: str
    """A pattern for what people call its folder."""
    videos: int
    """How many it has when it is whole."""
    home: str
    layout: str

    def open(self, root: Path | None) -> VideoIndex:
        folder, records = self.locate(root)
        videos = [record._replace(name=record.name or record.path.relative_to(folder).as_posix()) for record in records]
        return VideoIndex(f"{self.name} in {folder}", videos, published=self.videos)

    def locate(self, root: Path | None) -> tuple[Path, list[Record]]:
        """Return the dataset's folder and records, where `root` is that folder or the one above it."""
        if root is not None and root.is_dir():
            named = [path for path in sorted(root.iterdir()) if re.match(self.folder_names, path.name, re.IGNORECASE)]
            # Two copies, such as originals and strips, are never mixed: the fuller one is taken.
            for folders in (filter(Path.is_dir, named), [root]):
                if copies := [(folder, records) for folder in folders if (records := self.index(folder))]:
                    return max(copies, key=lambda copy: len(copy[1]))
        problem = f"{self.name} needs --data.root" if root is None else f"{self.name} is not in {root}"
        raise UserError(
            f"{problem}. Get it from {self.home}, and give its folder, or the one above, as --data.root. "
            f"Its layout is {self.layout}"
        )


def matching(folder: Path, pattern: str) -> list[Record]:
    """Return the videos whose paths end in `pattern`, which names the groups `label` and, if it is known, `group`."""
    ending = re.compile(f"/{pattern}$", re.IGNORECASE)
    return [
        Record(path, match["label"], group=match.groupdict().get("group"))
        for path in find_videos(folder)
        if (match := ending.search(path.absolute().as_posix()))
    ]


def index_by_folder(folder: Path) -> list[Record]:
    return [Record(path, path.parent.name) for path in find_videos(folder)]
