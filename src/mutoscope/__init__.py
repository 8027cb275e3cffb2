"""Self-supervised video learning as PyTorch Lightning modules and a CLI."""

lazy from mutoscope.clips import ClipSpec
lazy from mutoscope.data.clips import ClipDataModule
lazy from mutoscope.data.datasets.actions import HMDB51DataModule, UCF101ActionDataModule
lazy from mutoscope.data.datasets.generation import (
    MUGDataModule,
    UCF101DataModule,
    UvANEMODataModule,
    WeizmannDataModule,
)
lazy from mutoscope.data.datasets.scenes import MarylandDataModule, YUPENNDataModule
lazy from mutoscope.data.labelled.datamodule import LabelledDataModule
lazy from mutoscope.data.pairs.datamodule import FlyingChairsDataModule, PairDataModule, StereoFilmsDataModule
lazy from mutoscope.host import keep_freed_memory
lazy from mutoscope.inference.fusion import compare_runs, fuse_runs
lazy from mutoscope.inference.score import score_videos
lazy from mutoscope.inference.search import find_duplicates, find_similar
lazy from mutoscope.inference.timeline import classify_timelines
lazy from mutoscope.inference.videos import classify_videos, embed_videos
lazy from mutoscope.media import read_video
lazy from mutoscope.models import load_classifier, load_encoder, load_flownet, load_generator
lazy from mutoscope.modules import (
    ActionFinetuneModule,
    GeometryPretrainModule,
    MotionPretrainModule,
    SceneProbeModule,
    SVGANModule,
)
lazy from mutoscope.modules.base import EncoderModule
lazy from mutoscope.modules.scoring import GenerationScoring
lazy from mutoscope.nets import generate
