"""Datamodules, the indexes of datasets, and the cache of decoded frames."""

from mutoscope.data.clips import Clip, Videos, draw_distinct_clips, read_clips
from mutoscope.data.datamodule import ClipDataModule
from mutoscope.data.datasets import MUGDataModule, UCF101DataModule, UvANEMODataModule, WeizmannDataModule
from mutoscope.data.pairs.datamodule import FlyingChairsDataModule, PairDataModule, StereoFilmsDataModule
from mutoscope.data.report import Report, open_videos
from mutoscope.data.store import FrameStore

__all__ = [
    "Clip",
    "ClipDataModule",
    "FlyingChairsDataModule",
    "FrameStore",
    "MUGDataModule",
    "PairDataModule",
    "Report",
    "StereoFilmsDataModule",
    "UCF101DataModule",
    "UvANEMODataModule",
    "Videos",
    "WeizmannDataModule",
    "draw_distinct_clips",
    "open_videos",
    "read_clips",
]
