"""Networks, in plain torch."""

from mutoscope.nets.classifier import Classifier, SoftmaxClassifier, SVMClassifier
from mutoscope.nets.discriminator import Discriminator
from mutoscope.nets.encoders import DiscriminatorEncoder, Encoder, GeometryEncoder, I3DEncoder, ResNet18Encoder
from mutoscope.nets.flownet import FlowNetS
from mutoscope.nets.g3an import G3ANGenerator, G3ANImageDiscriminator, G3ANVideoDiscriminator
from mutoscope.nets.generator import VideoGenerator, generate
from mutoscope.nets.mocogan import MoCoGANGenerator, MoCoGANImageDiscriminator, MoCoGANVideoDiscriminator

__all__ = [
    "Classifier",
    "Discriminator",
    "DiscriminatorEncoder",
    "Encoder",
    "FlowNetS",
    "G3ANGenerator",
    "G3ANImageDiscriminator",
    "G3ANVideoDiscriminator",
    "GeometryEncoder",
    "I3DEncoder",
    "MoCoGANGenerator",
    "MoCoGANImageDiscriminator",
    "MoCoGANVideoDiscriminator",
    "ResNet18Encoder",
    "SVMClassifier",
    "SoftmaxClassifier",
    "VideoGenerator",
    "generate",
]
