"""The LightningModules."""

from mutoscope.modules.geometry import GeometryPretrainModule
from mutoscope.modules.svgan import SVGANModule

__all__ = ["GeometryPretrainModule", "SVGANModule"]
