"""Networks, in plain torch."""

from mutoscope.nets.discriminator import Discriminator
from mutoscope.nets.flownet import FlowNetS
from mutoscope.nets.g3an import G3ANGenerator, G3ANImageDiscriminator, G3ANVideoDiscriminator
from mutoscope.nets.generator import VideoGenerator, generate
from mutoscope.nets.mocogan import MoCoGANGenerator, MoCoGANImageDiscriminator, MoCoGANVideoDiscriminator

__all__ = [
    "Discriminator",
    "FlowNetS",
    "G3ANGenerator",
    "G3ANImageDiscriminator",
    "G3ANVideoDiscriminator",
    "MoCoGANGenerator",
    "MoCoGANImageDiscriminator",
    "MoCoGANVideoDiscriminator",
    "VideoGenerator",
    "generate",
]
