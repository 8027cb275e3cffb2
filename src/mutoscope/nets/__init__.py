"""Networks, in plain torch."""

from importlib import import_module
from pkgutil import iter_modules

from mutoscope.nets.classifier import Classifier, EmbeddingClassifier, SoftmaxClassifier, SVMClassifier
from mutoscope.nets.conditional import FirstFrameGenerator, LabelGenerator
from mutoscope.nets.encoders import DiscriminatorEncoder, Encoder, GeometryEncoder, I3DEncoder, ResNet18Encoder
from mutoscope.nets.flownet import FlowNetS, FlowNetwork
from mutoscope.nets.g3an import G3ANGenerator, G3ANImageDiscriminator, G3ANVideoDiscriminator
from mutoscope.nets.gan import Discriminator, VideoGenerator, generate
from mutoscope.nets.hub import HubEncoder
from mutoscope.nets.joined import JoinedEncoder, ModuleEncoder
from mutoscope.nets.layered import LayeredGenerator, MotionDiscriminator
from mutoscope.nets.mocogan import MoCoGANGenerator, MoCoGANImageDiscriminator, MoCoGANVideoDiscriminator
from mutoscope.nets.motion import MotionEncoder
from mutoscope.nets.pyramid_encoder import PyramidFlowEncoder
from mutoscope.nets.pyramid_flow import PyramidFlow

# A stored network is built only from classes that are imported, and a new backbone may be nothing but a file here.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
