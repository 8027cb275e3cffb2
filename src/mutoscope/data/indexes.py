"""The published datasets as they are distributed: for each, one function from its folder to records."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mutoscope.errors import UserError
from mutoscope.media import find_videos


class Record(NamedTuple):
    """One video of a dataset."""

    path: Path
    label: str
    split: str | None = None
    group: str | None = None
    """Videos of one group, such as one person's, belong on the same side of a split."""
    name: str = ""
    """What results call it, wherever the dataset lies."""


@dataclass(frozen=True)
class PublishedDataset:
    """How to find a dataset, and what to say when it isn't there."""

    name: str
    index: Callable[[Path], list[Record]]
    folder_names: str
    """A pattern for what people call its folder."""
    videos: int
    home: str
    layout: str

    def locate(self, root: Path | None) -> tuple[Path, list[Record]]:
        """The dataset's folder and records, where `root` is that folder or the one above it."""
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


def _matching(folder: Path, pattern: str) -> list[Record]:
    """The videos whose paths end in `pattern`, which names the groups `label` and, if it is known, `group`."""
    ending = re.compile(f"/{pattern}$", re.IGNORECASE)
    return [
        Record(path, match["label"], group=match.groupdict().get("group"))
        for path in find_videos(folder)
        if (match := ending.search(path.absolute().as_posix()))
    ]


def index_weizmann(folder: Path) -> list[Record]:
    # `wave1` and `wave2` are actions, but `run1` and `run2` are takes of one.
    action = "(?P<label>bend|jack|jump|pjump|run|side|skip|walk|wave1|wave2)"
    return (
        _matching(folder, rf"(?P<group>[a-z]+)_{action}\d?\.avi")
        or _matching(folder, rf"{action}/\d+\.(jpg|png)")
        or _matching(folder, r"actions/(?P<label>\d)/\d+\.(jpg|png)")  # as in MoCoGAN's repository
    )


def index_mug(folder: Path) -> list[Record]:
    return _matching(folder, r"(?P<group>\d{3})/(session\d+/)?(?P<label>[a-z]+)/take\d+")


def index_uva_nemo(folder: Path) -> list[Record]:
    return _matching(folder, r"(?P<group>\d+)_(?P<label>deliberate|spontaneous)_smile_\d+\.mp4")


def index_ucf101(folder: Path) -> list[Record]:
    records = _matching(folder, r"v_(?P<label>[a-z]+)_g(?P<group>\d+)_c\d+(\.\w+)?")
    # One class is spelled differently in its files' names than in its folder and in the official lists.
    return [record._replace(label=record.label.replace("HandStandPushups", "HandstandPushups")) for record in records]


def index_by_folder(folder: Path) -> list[Record]:
    return [Record(path, path.parent.name) for path in find_videos(folder)]


WEIZMANN = PublishedDataset(
    "Weizmann",
    index_weizmann,
    folder_names="weizmann",
    videos=81,
    home="https://www.wisdom.weizmann.ac.il/~vision/SpaceTimeActions.html",
    layout="<person>_<action>.avi, or image strips as <action>/<number>.jpg",
)
MUG = PublishedDataset(
    "MUG",
    index_mug,
    folder_names="mug",
    videos=1254,
    home="https://mug.ee.auth.gr/fed/",
    layout="subjects3/<NNN>/[session<N>/]<expression>/take<N>/img_0000.jpg",
)
UVA_NEMO = PublishedDataset(
    "UvA-NEMO",
    index_uva_nemo,
    folder_names="uva",
    videos=1240,
    home="https://www.uva-nemo.org/",
    layout="videos/001_deliberate_smile_2.mp4",
)
UCF101 = PublishedDataset(
    "UCF101",
    index_ucf101,
    folder_names="ucf.?101",
    videos=13320,
    home="https://www.crcv.ucf.edu/data/UCF101.php",
    layout="UCF-101/<Class>/v_<Class>_gNN_cNN.avi",
)
HMDB51 = PublishedDataset(
    "HMDB51",
    index_by_folder,
    folder_names="hmdb",
    videos=6766,
    home="https://serre-lab.clps.brown.edu/resource/hmdb-a-large-human-motion-database/",
    layout="<class>/*.avi, beside testTrainMulti_7030_splits/",
)
YUPENN = PublishedDataset(
    "YUPENN",
    index_by_folder,
    folder_names="yup",
    videos=420,
    home="https://vision.eecs.yorku.ca/research/dynamic-scenes/",
    layout="a folder of videos for each class",
)
MARYLAND = PublishedDataset(
    "Maryland",
    index_by_folder,
    folder_names="maryland|umd",
    videos=130,
    home='the authors of "Moving Vistas" (Shroff, Turaga and Chellappa, CVPR 2010)',
    layout="a folder of videos for each class",
)
