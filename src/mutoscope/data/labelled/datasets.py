"""A datamodule for each published dataset of actions or scenes."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from mutoscope.data import indexes
from mutoscope.data.indexes import PublishedDataset, Record
from mutoscope.data.labelled.datamodule import LabelledDataModule
from mutoscope.data.labelled.folders import Index, index_class_folders
from mutoscope.data.labelled.lists import find_lists, hmdb51_split, key_of, ucf101_split
from mutoscope.errors import UserError


class OfficialSplitDataModule(LabelledDataModule):
    """The videos that one of a dataset's three official splits lists."""

    dataset: ClassVar[PublishedDataset]
    list_name: ClassVar[str]
    read_split: ClassVar[Callable[[Path, int], list[Record]]]
    listed: ClassVar[int]

    def open(self) -> Index:
        if self.split not in (1, 2, 3):
            raise UserError(f"{self.dataset.name} has the splits 1, 2 and 3, not {self.split}.")
        folder, found = self.dataset.locate(self.root)
        lists = find_lists(folder, self.list_name.format(self.split), self.dataset.home)
        paths = {key_of(record.label, record.path.absolute()): record.path for record in found}
        index = Index(f"{self.dataset.name} split {self.split} in {folder}", [], published=self.listed, official=True)
        for record in type(self).read_split(lists, self.split):
            path = paths.get(key_of(record.label, record.path))
            (index.records if path else index.missing).append(record._replace(path=path or folder / record.path))
        if not index.records:
            raise UserError(
                f"None of the videos in {folder} is in split {self.split}. Its layout is {self.dataset.layout}"
            )
        return index


class UCF101ActionDataModule(OfficialSplitDataModule):
    """UCF101's 101 actions, in an official split."""

    dataset, list_name, read_split, listed = indexes.UCF101, "trainlist0{}.txt", ucf101_split, 13_320


class HMDB51DataModule(OfficialSplitDataModule):
    """HMDB51's 51 actions, in an official split."""

    dataset, list_name, read_split, listed = indexes.HMDB51, "*_test_split{}.txt", hmdb51_split, 5_100


class SceneDataModule(LabelledDataModule):
    """A published dataset of scenes, as class folders at any depth."""

    dataset: ClassVar[PublishedDataset]

    def open(self) -> Index:
        folder, _ = self.dataset.locate(self.root)
        index = index_class_folders(folder, self.class_level or -1)
        index.source, index.published = f"{self.dataset.name} in {folder}", self.dataset.videos
        if (found := len(index.records)) > self.dataset.videos:
            index.remarks.append(f"These {found:,} videos are more than {self.dataset.name}'s {self.dataset.videos}.")
        return index


class YUPENNDataModule(SceneDataModule):
    """YUPENN's 420 videos of 14 dynamic scenes."""

    dataset = indexes.YUPENN


class MarylandDataModule(SceneDataModule):
    """Maryland's 130 videos of 13 dynamic scenes."""

    dataset = indexes.MARYLAND
