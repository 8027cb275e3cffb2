"""YUPENN and Maryland: dynamic scenes, as class folders at any depth."""

from typing import ClassVar

from mutoscope.clips import VideoIndex
from mutoscope.data.indexes import PublishedDataset, index_by_folder
from mutoscope.data.labelled.datamodule import LabelledDataModule
from mutoscope.data.labelled.folders import index_class_folders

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


class SceneDataModule(LabelledDataModule):
    dataset: ClassVar[PublishedDataset]

    def open(self) -> VideoIndex:
        folder, _ = self.dataset.locate(self.root)
        index = index_class_folders(folder, self.class_level or -1)
        index.source, index.published = f"{self.dataset.name} in {folder}", self.dataset.videos
        if (found := len(index.videos)) > self.dataset.videos:
            index.notes.append(f"These {found:,} videos are more than {self.dataset.name}'s {self.dataset.videos}.")
        return index


class YUPENNDataModule(SceneDataModule):
    """YUPENN's 420 videos of 14 dynamic scenes."""

    dataset = YUPENN


class MarylandDataModule(SceneDataModule):
    """Maryland's 130 videos of 13 dynamic scenes."""

    dataset = MARYLAND
