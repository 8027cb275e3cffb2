"""PyramidFlow as an encoder for recognition."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.clips import ClipSpec
from mutoscope.nets.encoders import Encoder
from mutoscope.nets.pyramid_flow import PyramidFlow, gradients

DIRECTIONS = 8
SPEEDS = (0.25, 1.0, 4.0)
"""The centres of the bins of speed, in pixels."""
REGIONS = 3
"""Each way."""
ITERATIONS = (1, 1, 2)
GAIN = 4
"""Brings the features to a scale that suits fine-tuning's learning rates."""


class PyramidFlowEncoder(Encoder):
    """Histograms of a PyramidFlow's flow, and its hidden features, by where they lie around what moves in a pair.

    The flow network is fixed, since a classifier's gradient would only spoil its flow. Fine-tuning trains a residual
    convolution over the features, which starts at zero.

    Args:
        width: That of the PyramidFlow.
    """

    clip_spec = ClipSpec((72, 96), frames=2, strides=(2,))

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.body = PyramidFlow(width)
        features = DIRECTIONS * (len(SPEEDS) + 3) + width
        self.adapter = nn.Conv2d(features, features, 3, padding=1, bias=False)
        nn.init.zeros_(self.adapter.weight)
        self.channels = features * REGIONS**2

    def forward(self, clips: Tensor) -> Tensor:
        with torch.no_grad(), torch.autocast(clips.device.type, enabled=False):
            estimates, hidden = self.body.coarse_to_fine(clips, "flow", 2, ITERATIONS)
            features, regions = _describe(clips.float(), estimates[-1].flow, hidden)
        features = (features + self.adapter(features)).relu()
        maps = (regions[:, :, None] * features[:, None]).flatten(1, 2)
        # Each channel's mean becomes its square root, as is usual for histograms.
        return maps * (GAIN * (maps.mean((2, 3), keepdim=True) + 1e-4).rsqrt())


def _describe(pairs: Tensor, flow: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """Return each cell's features, and its weight in each region, at half the size of `flow`."""
    flow = flow - flow.flatten(2).sort().values[..., flow.shape[2:].numel() // 2, None, None]  # the camera's motion
    speed = flow.square().sum(1, keepdim=True).sqrt()
    speeds = torch.cat([-2 * ((speed + 1e-3) / centre).log().square() for centre in SPEEDS], 1).softmax(1)
    of_flow = speeds[:, :, None] * _orientations(flow[:, :1], flow[:, 1:], 0.1)[:, None]
    grey = F.avg_pool2d(pairs[:, 0].mean(1, keepdim=True), 2, ceil_mode=True)
    # Those of the flow's two gradients are the motion boundary histograms of Dalal et al. (2006).
    of_edges = [
        _orientations(*gradients(x), floor) for x, floor in ((flow[:, :1], 0.1), (flow[:, 1:], 0.1), (grey, 0.02))
    ]
    features = torch.cat([of_flow.flatten(1, 2), *of_edges, hidden / (hidden.sum(1, keepdim=True) + 1e-3)], 1)
    moving = speed.square() / (speed.square() + 0.5**2)
    features, moving = (F.avg_pool2d(x, 2, ceil_mode=True) for x in (features, moving))
    return features, _regions(moving / (moving.mean((2, 3), keepdim=True) + 1e-3))


def _orientations(x: Tensor, y: Tensor, floor: float) -> Tensor:
    """Spread each vector over the directions. Its bins sum to nearly one, unless it is as short as `floor`."""
    angles = torch.arange(DIRECTIONS, device=x.device)[:, None, None] * (2 * math.pi / DIRECTIONS)
    length = (x * x + y * y + 1e-12).sqrt()
    return ((x / length * angles.cos() + y / length * angles.sin()) * 6).softmax(1) * (length / (length + floor))


def _regions(weights: Tensor) -> Tensor:
    """Share `(B, 1, h, w)` among a soft grid of regions, which has its centroid and its spread."""
    shares = []
    for axis, other in ((2, 3), (3, 2)):
        mass = F.normalize(weights.sum(other, keepdim=True), p=1, dim=axis)
        places = torch.arange(weights.shape[axis], device=weights.device).view_as(mass[:1])
        offsets = places - (mass * places).sum(axis, keepdim=True)
        offsets = offsets * ((mass * offsets.square()).sum(axis, keepdim=True) + 1).rsqrt()
        centres = torch.linspace(-1, 1, REGIONS, device=weights.device)[:, None, None]
        shares.append((-2 * (offsets - centres).square()).softmax(1))
    return weights * (shares[0][:, :, None] * shares[1][:, None]).flatten(1, 2)
