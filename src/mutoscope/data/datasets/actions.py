"""UCF101 and HMDB51 in their official splits, which are lists of videos."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import ClassVar

from mutoscope.clips import VideoIndex
from mutoscope.data.datasets.generation import UCF101
from mutoscope.data.indexes import PublishedDataset, Record, index_by_folder
from mutoscope.data.labelled.datamodule import LabelledDataModule
from mutoscope.errors import UserError
from mutoscope.media import is_frame_sequence
from mutoscope.text import read_text

UCF101_LINE = re.compile(r"(?P<name>(?P<label>\w+)/v_\w+_g(?P<group>\d+)_c\d+\.avi)(\s+\d+)?", re.IGNORECASE)
# The six fields at the end describe the clip. What comes before names the video that it was cut from.
HMDB51_LINE = re.compile(r"(?P<file>(?P<source>[^/]+?)((_[^_/]*){6})?\.avi)\s+(?P<tag>[012])", re.IGNORECASE)
SPLIT_OF_TAG = {"1": "train", "2": "test"}


class OfficialSplitDataModule(LabelledDataModule):
    """The videos that one of a dataset's three official splits lists."""

    dataset: ClassVar[PublishedDataset]
    list_name: ClassVar[str]
    """A pattern for one of a split's lists, with `{}` for its number."""
    read_split: ClassVar[Callable[[Path, int], list[Record]]]
    """From the lists' folder and a split's number to records, with paths relative to the dataset's folder."""
    listed: ClassVar[int]
    """How many videos a split has."""

    def open(self) -> VideoIndex:
        if self.split not in (1, 2, 3):
            raise UserError(f"{self.dataset.name} has the splits 1, 2 and 3, not {self.split}.")
        folder, found = self.dataset.locate(self.root)
        pattern = self.list_name.format(self.split)
        if not (lists := find_lists(folder, pattern)):
            raise UserError(
                f"No {pattern} lies in or beside {folder}. Get the official split lists from {self.dataset.home}."
            )
        paths = {_key_of(record.label, record.path.absolute()): record.path for record in found}
        index = VideoIndex(
            f"{self.dataset.name} split {self.split} in {folder}", [], published=self.listed, official=True
        )
        for record in type(self).read_split(lists[0].parent, self.split):
            path = paths.get(_key_of(record.label, record.path))
            (index.videos if path else index.missing).append(record._replace(path=path or folder / record.path))
        if not index.videos:
            raise UserError(
                f"None of the videos in {folder} is in split {self.split}. Its layout is {self.dataset.layout}"
            )
        return index


def find_lists(folder: Path, pattern: str) -> list[Path]:
    """Return the nearest split lists, which lie in the dataset's folder or beside it."""
    for place in (folder, folder.absolute().parent):
        for depth in range(3):
            if found := sorted(path for path in place.glob("*/" * depth + pattern) if not path.name.startswith(".")):
                return found
    return []


def matching_lines(path: Path, form: re.Pattern[str], example: str) -> Iterator[re.Match[str]]:
    if not (lines := read_text(path).rstrip().splitlines()):
        raise UserError(f"{path} is empty. Get the official list again.")
    for number, line in enumerate(lines, 1):
        if match := form.fullmatch(line.strip().replace("\\", "/")):
            yield match
        elif line.strip():
            raise UserError(f"Line {number} of {path} must be like {example}, not {line[:80]!r}. Get the list again.")


def each_once(records: list[Record], lists: Path) -> list[Record]:
    by_name: dict[str, Record] = {}
    for record in records:
        if by_name.setdefault(record.name.lower(), record).split != record.split:
            raise UserError(
                f"The lists in {lists} put {record.name} in both train and test. Get the official ones again."
            )
    return list(by_name.values())


def _key_of(label: str, path: Path) -> tuple[str, str]:
    """Return what a listed video and a found one share, also if that was converted to another format, or to frames."""
    name = path.name.lower()
    return label.lower(), name if path.is_absolute() and is_frame_sequence(path) else PurePosixPath(name).stem


def ucf101_split(lists: Path, split: int) -> list[Record]:
    records = [
        Record(Path(line["name"]), line["label"], part, f"{line['label']}/{line['group']}", line["name"])
        for part in ("train", "test")
        for line in matching_lines(lists / f"{part}list{split:02}.txt", UCF101_LINE, "YoYo/v_YoYo_g01_c01.avi")
    ]
    return each_once(records, lists)


class UCF101ActionDataModule(OfficialSplitDataModule):
    """UCF101's 101 actions, in an official split."""

    dataset, list_name, read_split, listed = UCF101, "trainlist0{}.txt", ucf101_split, 13_320


def hmdb51_split(lists: Path, split: int) -> list[Record]:
    records, ending = [], f"_test_split{split}.txt"
    for path in sorted(lists.glob(f"[!.]*{ending}")):
        label = path.name.removesuffix(ending)
        for line in matching_lines(path, HMDB51_LINE, "a_golf_f_nm_np1_fr_med_0.avi 1"):
            if part := SPLIT_OF_TAG.get(line["tag"]):
                name = f"{label}/{line['file']}"
                records.append(Record(Path(name), label, part, f"{label}/{line['source']}", name))
    return each_once(records, lists)


HMDB51 = PublishedDataset(
    "HMDB51",
    index_by_folder,
    folder_names="hmdb",
    videos=6766,
    home="https://serre-lab.clps.brown.edu/resource/hmdb-a-large-human-motion-database/",
    layout="<class>/*.avi, beside testTrainMulti_7030_splits/",
)


class HMDB51DataModule(OfficialSplitDataModule):
    """HMDB51's 51 actions, in an official split."""

    dataset, list_name, read_split, listed = HMDB51, "*_test_split{}.txt", hmdb51_split, 5_100
