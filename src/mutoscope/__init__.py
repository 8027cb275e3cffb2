"""Self-supervised video learning as PyTorch Lightning modules and a CLI."""

from typing import TYPE_CHECKING

from mutoscope.lazy import on_first_use

if TYPE_CHECKING:
    from mutoscope.data import ClipDataModule as ClipDataModule
    from mutoscope.data import FlyingChairsDataModule as FlyingChairsDataModule
    from mutoscope.data import MUGDataModule as MUGDataModule
    from mutoscope.data import PairDataModule as PairDataModule
    from mutoscope.data import StereoFilmsDataModule as StereoFilmsDataModule
    from mutoscope.data import UCF101DataModule as UCF101DataModule
    from mutoscope.data import UvANEMODataModule as UvANEMODataModule
    from mutoscope.data import WeizmannDataModule as WeizmannDataModule
    from mutoscope.data.labelled.datamodule import LabelledDataModule as LabelledDataModule
    from mutoscope.data.labelled.datasets import HMDB51DataModule as HMDB51DataModule
    from mutoscope.data.labelled.datasets import MarylandDataModule as MarylandDataModule
    from mutoscope.data.labelled.datasets import UCF101ActionDataModule as UCF101ActionDataModule
    from mutoscope.data.labelled.datasets import YUPENNDataModule as YUPENNDataModule
    from mutoscope.inference.fusion import fuse_runs as fuse_runs
    from mutoscope.inference.score import score_videos as score_videos
    from mutoscope.inference.trained import load_flownet as load_flownet
    from mutoscope.inference.trained import load_generator as load_generator
    from mutoscope.inference.videos import classify_videos as classify_videos
    from mutoscope.inference.videos import embed_videos as embed_videos
    from mutoscope.media import read_video as read_video
    from mutoscope.modules import ActionFinetuneModule as ActionFinetuneModule
    from mutoscope.modules import GeometryPretrainModule as GeometryPretrainModule
    from mutoscope.modules import SceneProbeModule as SceneProbeModule
    from mutoscope.modules import SVGANModule as SVGANModule
    from mutoscope.nets import generate as generate
    from mutoscope.pretrained import load_encoder as load_encoder
    from mutoscope.training.scoring import GenerationScoring as GenerationScoring

_HOMES = {
    "ActionFinetuneModule": "modules",
    "ClipDataModule": "data",
    "FlyingChairsDataModule": "data",
    "GenerationScoring": "training.scoring",
    "GeometryPretrainModule": "modules",
    "HMDB51DataModule": "data.labelled.datasets",
    "LabelledDataModule": "data.labelled.datamodule",
    "MUGDataModule": "data",
    "MarylandDataModule": "data.labelled.datasets",
    "PairDataModule": "data",
    "SVGANModule": "modules",
    "SceneProbeModule": "modules",
    "StereoFilmsDataModule": "data",
    "UCF101ActionDataModule": "data.labelled.datasets",
    "UCF101DataModule": "data",
    "UvANEMODataModule": "data",
    "WeizmannDataModule": "data",
    "YUPENNDataModule": "data.labelled.datasets",
    "classify_videos": "inference.videos",
    "embed_videos": "inference.videos",
    "fuse_runs": "inference.fusion",
    "generate": "nets",
    "load_encoder": "pretrained",
    "load_flownet": "inference.trained",
    "load_generator": "inference.trained",
    "read_video": "media",
    "score_videos": "inference.score",
}
__all__, __getattr__ = list(_HOMES), on_first_use(__name__, _HOMES)
