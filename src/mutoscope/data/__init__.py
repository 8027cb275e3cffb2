"""Datamodules, the indexes of datasets, and the cache of decoded frames."""

from typing import TYPE_CHECKING

from mutoscope.lazy import on_first_use

if TYPE_CHECKING:
    from mutoscope.data.clips import Clip as Clip
    from mutoscope.data.clips import Videos as Videos
    from mutoscope.data.clips import draw_distinct_clips as draw_distinct_clips
    from mutoscope.data.clips import read_clips as read_clips
    from mutoscope.data.datamodule import ClipDataModule as ClipDataModule
    from mutoscope.data.datasets import MUGDataModule as MUGDataModule
    from mutoscope.data.datasets import UCF101DataModule as UCF101DataModule
    from mutoscope.data.datasets import UvANEMODataModule as UvANEMODataModule
    from mutoscope.data.datasets import WeizmannDataModule as WeizmannDataModule
    from mutoscope.data.pairs.datamodule import FlyingChairsDataModule as FlyingChairsDataModule
    from mutoscope.data.pairs.datamodule import PairDataModule as PairDataModule
    from mutoscope.data.pairs.datamodule import StereoFilmsDataModule as StereoFilmsDataModule
    from mutoscope.data.report import Report as Report
    from mutoscope.data.report import open_videos as open_videos
    from mutoscope.data.store import FrameStore as FrameStore

_HOMES = {
    "Clip": "clips",
    "ClipDataModule": "datamodule",
    "FlyingChairsDataModule": "pairs.datamodule",
    "FrameStore": "store",
    "MUGDataModule": "datasets",
    "PairDataModule": "pairs.datamodule",
    "Report": "report",
    "StereoFilmsDataModule": "pairs.datamodule",
    "UCF101DataModule": "datasets",
    "UvANEMODataModule": "datasets",
    "Videos": "clips",
    "WeizmannDataModule": "datasets",
    "draw_distinct_clips": "clips",
    "open_videos": "report",
    "read_clips": "clips",
}
__all__, __getattr__ = list(_HOMES), on_first_use(__name__, _HOMES)
