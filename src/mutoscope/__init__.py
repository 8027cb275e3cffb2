"""Self-supervised video learning as PyTorch Lightning modules and a CLI."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mutoscope.data import ClipDataModule as ClipDataModule
    from mutoscope.data import FlyingChairsDataModule as FlyingChairsDataModule
    from mutoscope.data import MUGDataModule as MUGDataModule
    from mutoscope.data import PairDataModule as PairDataModule
    from mutoscope.data import StereoFilmsDataModule as StereoFilmsDataModule
    from mutoscope.data import UCF101DataModule as UCF101DataModule
    from mutoscope.data import UvANEMODataModule as UvANEMODataModule
    from mutoscope.data import WeizmannDataModule as WeizmannDataModule
    from mutoscope.inference.score import score_videos as score_videos
    from mutoscope.inference.trained import load_flownet as load_flownet
    from mutoscope.inference.trained import load_generator as load_generator
    from mutoscope.media import read_video as read_video
    from mutoscope.modules import GeometryPretrainModule as GeometryPretrainModule
    from mutoscope.modules import SVGANModule as SVGANModule
    from mutoscope.nets import generate as generate
    from mutoscope.training.scoring import GenerationScoring as GenerationScoring

# Imported on first use: torch and lightning take seconds, and `mutoscope --help` needs neither.
_HOMES = {
    "ClipDataModule": "data",
    "FlyingChairsDataModule": "data",
    "GenerationScoring": "training.scoring",
    "GeometryPretrainModule": "modules",
    "MUGDataModule": "data",
    "PairDataModule": "data",
    "SVGANModule": "modules",
    "StereoFilmsDataModule": "data",
    "UCF101DataModule": "data",
    "UvANEMODataModule": "data",
    "WeizmannDataModule": "data",
    "generate": "nets",
    "load_flownet": "inference.trained",
    "load_generator": "inference.trained",
    "read_video": "media",
    "score_videos": "inference.score",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mutoscope' has no attribute {name!r}")
    return getattr(import_module(f"mutoscope.{_HOMES[name]}"), name)
