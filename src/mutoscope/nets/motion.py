"""An encoder of motion: Fisher vectors (Perronnin et al., 2010) of local descriptors, on a learned codebook."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.clips import ClipSpec
from mutoscope.errors import UserError, require_at_least
from mutoscope.nets.descriptors import BLOCK, DESCRIPTORS, POSITION, SLICE, describe
from mutoscope.nets.encoders import Encoder

LEAST_VARIANCE = 0.02
ORDERED = [kind.field for kind in DESCRIPTORS].index("normal_flow")
POWER = 0.35  # damps the bursts of like descriptors that a repeated movement gives


class Codebook(nn.Module):
    """PCA whitening, and then a mixture of diagonal Gaussians, each of which is a word.

    Attributes:
        moments: Each word's means of 1, x and x², weighted by how well it explains x.
    """

    def __init__(self, width: int, dimensions: int, words: int) -> None:
        super().__init__()
        # Descriptors are positive and of length 1, so these random weights are on the right scale.
        self.centre = nn.Buffer(torch.full((width,), 0.8 / width**0.5))
        self.axes = nn.Buffer(torch.randn(width, dimensions) / 0.6)
        means = 0.5 * torch.randn(words, dimensions + POSITION)
        self.moments = nn.Buffer(torch.cat([torch.ones(words, 1), means, means**2 + 1], 1) / words)

    def expectation(self, descriptors: Tensor) -> tuple[Tensor, Tensor]:
        """Return each clip's own `moments` and its mean log-likelihood, for `(B, points, width + POSITION)`."""
        x = torch.cat([(descriptors[..., :-POSITION] - self.centre) @ self.axes, descriptors[..., -POSITION:]], -1)
        powers = torch.cat([torch.ones_like(x[..., :1]), x, x * x], -1)
        weight, mean, variance = self._gaussians()
        bias = weight.log() - 0.5 * (mean**2 / variance + (math.tau * variance).log()).sum(1, keepdim=True)
        joint = powers @ torch.cat([bias, mean / variance, -0.5 / variance], 1).T
        likelihood = joint.logsumexp(-1, keepdim=True)
        shares = (joint - likelihood).clamp(min=-25).exp()  # denormal numbers are slow
        return shares.mT @ powers / x.shape[1], likelihood.mean((1, 2))

    def fisher_vectors(self, moments: Tensor) -> Tensor:
        """Return how clips with these moments differ from the usual."""
        weight, mean, variance = self._gaussians()
        count, (total, square) = moments[..., :1], moments[..., 1:].chunk(2, -1)
        first = (total - count * mean) / variance.sqrt()
        second = ((square - 2 * mean * total + count * mean**2) / variance - count) / math.sqrt(2)
        return (torch.cat([first, second], -1) / weight.clamp(min=1e-4).sqrt()).flatten(1)

    def whiten(self, scatter: Tensor) -> None:
        """Take the principal axes from the mean of `[1, x]ᵀ[1, x]` over descriptors."""
        scatter, kept = scatter.cpu().double(), self.axes.shape[1]
        centre = scatter[0, 1:]
        variances, axes = torch.linalg.eigh(scatter[1:, 1:] - centre.outer(centre))
        self.centre.copy_(centre)
        self.axes.copy_(axes[:, -kept:] / (variances[-kept:].relu() + 1e-6).sqrt())

    def _gaussians(self) -> tuple[Tensor, Tensor, Tensor]:
        """Floors keep unused and collapsed words finite."""
        weight = self.moments[:, :1] + 1e-8
        mean, square = (self.moments[:, 1:] / weight).chunk(2, 1)
        return weight, mean, (square - mean**2).relu() + LEAST_VARIANCE


class MotionEncoder(Encoder):
    """Says how the places that move in a clip differ from what is usual. `MotionPretrainModule` learns what is.

    Args:
        dimensions: Those that are kept of each descriptor.
        words: Gaussians in each codebook.
        points: Descriptors of each kind for every three frames.
    """

    clip_spec = ClipSpec((120, 160), frames=16, crop="stretch", every=15)
    exportable = False  # its optical flow is OpenCV's

    def __init__(self, dimensions: int = 48, words: int = 48, points: int = 128) -> None:
        super().__init__()
        require_at_least(2, dimensions=dimensions, words=words, points=points)
        if dimensions > (widest := min(kind.width for kind in DESCRIPTORS)):
            raise UserError(f"dimensions can be at most {widest}, not {dimensions}.")
        self.points, self.channels = points, len(DESCRIPTORS) * words * 2 * (dimensions + POSITION)
        self.codebooks: Any = nn.ModuleList(Codebook(kind.width, dimensions, words) for kind in DESCRIPTORS)

    def describe(self, clips: Tensor) -> list[Tensor]:
        """Return each kind's descriptors, `(B, points, width + POSITION)`."""
        _, frames, _, height, width = clips.shape
        if frames % SLICE != 1 or frames == 1 or height % BLOCK or width % BLOCK or min(height, width) < 32:
            raise UserError(
                f"The motion encoder takes 4, 7, 10, 13, 16... frames, with sides of 32, 36, 40..., "
                f"not {frames} of {height}×{width}. Change --data.frames or --data.size."
            )
        return describe(clips.float(), self.points)

    def forward(self, clips: Tensor) -> Tensor:
        with torch.autocast(clips.device.type, enabled=False):
            described = zip(self.codebooks, self.describe(clips), strict=True)
            return torch.cat([book.fisher_vectors(book.expectation(x)[0]) for book, x in described], 1)[..., None, None]

    @property
    def widths(self) -> list[int]:
        return [self.channels + self.channels // len(self.codebooks)]

    def embeddings(self, means: Tensor, trends: Tensor) -> Tensor:
        """The kinds of descriptor weigh the same. The trend of one tells the order of movements beyond a clip."""
        count = len(self.codebooks)
        kinds = torch.cat([means, trends.chunk(count, 1)[ORDERED]], 1).unflatten(1, (count + 1, -1))
        return F.normalize(F.normalize(kinds.sign() * kinds.abs() ** POWER, dim=2).flatten(1))
