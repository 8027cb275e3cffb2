"""The networks that recognition starts from, behind one interface."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
lazy from torchvision.models import resnet18

from mutoscope.batches import Seen
from mutoscope.clips import ClipSpec, Crop, as_size
from mutoscope.devices import has_bfloat16, is_on
from mutoscope.nets.fast.convolution import channels_last
from mutoscope.nets.flownet import FlowEncoder
from mutoscope.nets.gan import Discriminator, Size
from mutoscope.nets.i3d import I3D
from mutoscope.nets.network import Network, Recipe, build

IMAGENET_SIZE = 224
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Encoder(Network):
    """Clips `(B, T, 3, H, W)` in [0, 1] to feature maps `(B, channels, h, w)`.

    Attributes:
        clip_spec: The clips that it was trained on, or that suit it.
        seen: The labelled videos that it has learned from.
        exportable: Whether it is all torch, as ONNX needs.
        takes_bfloat16: Whether it may run in bfloat16. A stored one may if it was trained so.
    """

    channels: int
    clip_spec: ClipSpec
    seen: Seen = frozendict()
    exportable = True
    takes_bfloat16 = True

    @property
    def cacheable(self) -> bool:
        """Whether its recipe and weights decide its features. A user's code may change while those stay."""
        return all(part.is_ours for part in self.modules() if isinstance(part, Network))

    @property
    def widths(self) -> list[int]:
        """The lengths of the parts of an embedding: one for each encoder that was joined."""
        return [self.channels]

    def dtype_on(self, device: torch.device) -> torch.dtype:
        """Return what `embed` and `classify` run it in."""
        return torch.bfloat16 if self.takes_bfloat16 and has_bfloat16(device) else torch.float32

    def pooled(self, clips: Tensor) -> Tensor:
        maps = self(clips)
        return maps.mean((2, 3), dtype=torch.promote_types(maps.dtype, torch.float32))

    def embeddings(self, means: Tensor, trends: Tensor) -> Tensor:
        """Return videos' embeddings, of length 1.

        Args:
            means: `(videos, channels)`: the means of their clips' `pooled` features.
            trends: The same means, with weights from -1 for the first clip to 1 for the last.
        """
        return F.normalize(means)

    def untrained(self) -> Encoder:
        """Return the same encoder with fresh weights."""
        fresh = build(Encoder, self.recipe())
        fresh.clip_spec = self.clip_spec
        return fresh


class GeometryEncoder(Encoder):
    """FlowNetS without its decoders, on pairs of frames."""

    def __init__(self, width: int = 64, stages: int = 5, batch_norm: bool = False) -> None:
        super().__init__()
        self.body = FlowEncoder(width, stages, batch_norm)
        self.channels = self.body.widths[-1]
        # At this size its last maps are 4×4, with any number of stages.
        self.clip_spec = ClipSpec(as_size(min(8 << stages, IMAGENET_SIZE)), frames=2, strides=(2,))

    def forward(self, clips: Tensor) -> Tensor:
        return self.body(clips, for_decoder=False)[-1]


class DiscriminatorEncoder(Encoder):
    """The body of one of SVGAN's discriminators, on frames or clips like those that it was trained on."""

    def __init__(self, discriminator: Recipe, size: Size, frames: int, gap: int, crop: Crop, fps: float | None) -> None:
        super().__init__()
        self.body = build(Discriminator, discriminator).eval()
        self.clip_spec = ClipSpec(as_size(size), frames, (gap,), crop, fps)
        with torch.no_grad():
            self.channels = self(torch.zeros(1, frames, 3, *as_size(size))).shape[1]

    def forward(self, clips: Tensor) -> Tensor:
        if self.clip_spec.frames == 1:
            return self.body.features(clips[:, 0])
        return self.body.features(clips).mean(2)


class ResNet18Encoder(Encoder):
    """ResNet-18 without its classifier, on single frames."""

    channels, clip_spec = 512, ClipSpec(as_size(IMAGENET_SIZE), frames=1)
    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for name, layer in list(resnet18().named_children())[:-2]:
            self.body.add_module(name, layer.to(memory_format=torch.channels_last) if is_on("channels_last") else layer)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEVIATION).view(3, 1, 1), persistent=False)

    def forward(self, clips: Tensor) -> Tensor:
        return self.body(channels_last((clips[:, 0] - self.mean) / self.deviation))


class I3DEncoder(Encoder):
    """I3D without its classifier, on clips. Its weights are fixed, also in fine-tuning.

    Args:
        shapes: Those of `I3D.shapes`.
    """

    clip_spec = ClipSpec(as_size(IMAGENET_SIZE), frames=16)

    def __init__(self, shapes: dict[str, list[int]]) -> None:
        super().__init__()
        blank = {f"{name}.conv3d.weight": torch.zeros(shape) for name, shape in shapes.items()}
        for name, shape in shapes.items():
            parts = "conv3d.bias", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var"
            blank |= {f"{name}.{part}": torch.zeros(shape[0]) for part in parts}
        self.body = I3D(blank)
        self.channels = self.body.head_weight.shape[1]

    def forward(self, clips: Tensor) -> Tensor:
        return self.body.maps(clips).mean(2)

    def untrained(self) -> Encoder:
        fresh = super().untrained()
        for name, buffer in fresh.named_buffers():
            if name.endswith(".weight"):
                nn.init.kaiming_normal_(buffer)
        return fresh
