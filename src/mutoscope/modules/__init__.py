"""The LightningModules."""

from mutoscope.modules.action import ActionFinetuneModule
from mutoscope.modules.geometry import GeometryPretrainModule
from mutoscope.modules.pretrain import MotionPretrainModule
from mutoscope.modules.probe import SceneProbeModule
from mutoscope.modules.svgan import SVGANModule
