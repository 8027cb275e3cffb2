"""The LightningModules."""

from mutoscope.modules.svgan import SVGANModule

__all__ = ["SVGANModule"]
