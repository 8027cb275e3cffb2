"""Finding the papers' datasets in one folder, and the parts and stand-ins that `--quick` uses."""

import re
import shutil
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from mutoscope.clips.shapes import NAMES, OUTLINES, MovingShapes
from mutoscope.data.datasets.actions import (
    HMDB51,
    HMDB51DataModule,
    OfficialSplitDataModule,
    UCF101ActionDataModule,
    find_lists,
)
from mutoscope.data.datasets.generation import MUG, UCF101, UVA_NEMO, WEIZMANN
from mutoscope.data.datasets.scenes import MARYLAND, YUPENN
from mutoscope.data.indexes import PublishedDataset
from mutoscope.data.pairs import stored as chairs
from mutoscope.errors import UserError
from mutoscope.media import find_videos, write_video
from mutoscope.reproduce.tables import Dataset
from mutoscope.seeds import hash_of


class Copy(NamedTuple):
    """One folder that holds a dataset, whole or not."""

    root: Path
    paths: list[Path]
    partial: bool

    @property
    def fingerprint(self) -> str:
        """The same wherever the folder is moved, and another once videos are added or removed."""
        return hash_of([path.parts[-2:] for path in self.paths])


class Finder(NamedTuple):
    title: str
    folder_names: str
    open: Callable[[Path], Copy]
    remedy: str


def _videos(dataset: PublishedDataset, folder: Path) -> Copy:
    _, records = dataset.locate(folder)
    return Copy(folder, [record.path for record in records], len(records) < dataset.videos)


def _actions(datamodule: type[OfficialSplitDataModule], folder: Path) -> Copy:
    index = datamodule(folder).open()
    if lacking := {"train", "test"} - {record.split for record in index.videos}:
        raise UserError(f"{folder} has none of split 1's {lacking.pop()} videos.")
    return Copy(folder, [record.path for record in index.videos], bool(index.missing))


def _chairs(folder: Path) -> Copy:
    pairs = chairs.open_chairs(folder, (8, 8))
    if not pairs.training:
        raise UserError(f"{folder} has no pair to train on.")
    numbers = [*pairs.training, *pairs.test]
    return Copy(folder, [Path(str(number)) for number in numbers], len(numbers) < chairs.PUBLISHED)


def _films(folder: Path) -> Copy:
    if not (films := find_videos(folder)):
        raise UserError(f"{folder} has no video.")
    return Copy(folder, films, False)


def _published(dataset: PublishedDataset, open_copy: Callable[[Path], Copy] | None = None) -> Finder:
    return Finder(
        dataset.name, dataset.folder_names, open_copy or partial(_videos, dataset), f"Get it from {dataset.home}"
    )


FINDERS: dict[Dataset, Finder] = {
    "weizmann": _published(WEIZMANN),
    "mug": _published(MUG),
    "uva": _published(UVA_NEMO),
    "ucf101": _published(UCF101),
    "ucf101-actions": _published(UCF101, partial(_actions, UCF101ActionDataModule)),
    "hmdb51": _published(HMDB51, partial(_actions, HMDB51DataModule)),
    "yupenn": _published(YUPENN),
    "maryland": _published(MARYLAND),
    "chairs": Finder("FlyingChairs", "(flying.?)?chairs", _chairs, f"Get it from {chairs.HOME}"),
    "films": Finder(
        "3D-films", "(3d.?|stereo.?)?(films|movies)$", _films, "The paper's are not public: bring your own"
    ),
}


def find_dataset(dataset: Dataset, data: Path | None) -> Copy | str:
    """Return the fullest copy in `data`, which may be `data` itself, or else the reason why there is none."""
    finder, copies = FINDERS[dataset], []
    problem = f"no folder of that name is in {data}." if data else "--data names no folder of datasets."
    for folder in [*sorted(data.iterdir()), data] if data else []:
        if re.match(finder.folder_names, folder.resolve().name if folder == data else folder.name, re.IGNORECASE):
            try:
                copies.append(finder.open(folder))
            except UserError as error:
                problem = str(error)
    if copies:
        return max(copies, key=lambda copy: len(copy.paths))
    return f"{finder.title}: {problem}" + ("" if "Get " in problem else f" {finder.remedy}")


_ENCODER = {"model.width": 16, "model.stages": 3, "model.batch_norm": True, "data.size": 64}
QUICK_SETTINGS: dict[str, dict[str, Any]] = {
    "svgan": {f"model.{network}.width": 8 for network in ("generator", "image_discriminator", "video_discriminator")}
    | {"data.size": 32, "data.batch_size": 4, "data.score_clips": 24}
    | {"model.learning_rate": 0.004, "trainer.max_steps": 150, "trainer.limit_val_batches": 0},
    "geometry": _ENCODER
    | {"model.learning_rate": 0.002, "model.one_cycle": True, "data.batch_size": 8, "data.score_pairs": 16}
    | {"trainer.max_steps": 600},
    "action": _ENCODER | {"model.one_cycle": True, "data.samples": 10, "data.batch_size": 16, "trainer.max_steps": 150},
    "scene": _ENCODER | {"data.samples": 10},
}
MOST_VIDEOS = 200
SIZE, LENGTH, VIDEOS_A_CLASS = 64, 48, 6
# Mirroring changes none of these classes.
MOTIONS = {
    "falling": lambda video: video,
    "rising": lambda video: video[::-1],
    "sliding": lambda video: video.swapaxes(1, 2),
}


def write_stand_in(number: int, folder: Path) -> None:
    """Write class folders of shapes that move in three ways. Each `number` has other videos."""
    shapes, classes = MovingShapes(SIZE, LENGTH), list(product(enumerate(NAMES), MOTIONS))
    for place, ((outline, shape), motion) in enumerate(classes):
        for take in range(VIDEOS_A_CLASS):
            video = ((number * len(MOTIONS) + place % len(MOTIONS)) * VIDEOS_A_CLASS + take) * len(OUTLINES) + outline
            frames = MOTIONS[motion](shapes.read(video, slice(None)))
            write_video(folder / f"{motion}-{shape}" / f"{take}.mkv", frames, 25)


def link_part_of(copy: Copy, folder: Path) -> None:
    """Link to videos from all over a dataset, and to its split lists, which may lie beside it."""
    lists = [path for pattern in ("*list0?.txt", "*_test_split?.txt") for path in find_lists(copy.root, pattern)]
    chosen = {copy.paths[place * len(copy.paths) // MOST_VIDEOS] for place in range(MOST_VIDEOS)}
    links = {folder / path.relative_to(copy.root): path for path in chosen}
    for link, path in (links | {folder / "lists" / path.name: path for path in lists}).items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.absolute())


def make_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """Fill the folder atomically unless it exists. Several processes may try at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / ".lock"):
        if not folder.exists():
            shutil.rmtree(unfinished := folder.with_name(f".{folder.name}"), ignore_errors=True)
            fill(unfinished)
            unfinished.rename(folder)
