"""Any encoder as the network whose features a score compares."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.metrics.i3d import FeatureNetwork
from mutoscope.nets import Encoder

# A covariance of more features takes minutes and gigabytes. A random projection keeps distances to about 2%.
MOST_FEATURES, PROJECTED = 2048, 1024


class PooledEncoder(nn.Module):
    """Clips of any size and length to `(B, D)`: the mean of an encoder's features over windows that cover a clip."""

    projection: Tensor | None

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, projection = encoder, None
        if encoder.channels > MOST_FEATURES:
            random = torch.Generator().manual_seed(0)
            projection = torch.randn(encoder.channels, PROJECTED, generator=random, device="cpu") / PROJECTED**0.5
        self.register_buffer("projection", projection)

    def forward(self, clips: Tensor) -> Tensor:
        features = torch.stack([self.encoder.pooled(self._windows(clip)).mean(0) for clip in clips])
        return features if self.projection is None else features @ self.projection

    def _windows(self, clip: Tensor) -> Tensor:
        spec, count = self.encoder.clip_spec, -(-len(clip) // self.encoder.clip_spec.frames)
        if clip.shape[2:] != spec.size:
            clip = F.interpolate(clip, spec.size, mode="bilinear", antialias=True).clamp(0, 1)
        if len(clip) < spec.frames:
            return clip[torch.linspace(0, len(clip) - 1, spec.frames).round().long()][None]
        starts = torch.linspace(0, len(clip) - spec.frames, count).round().long()
        return clip[starts[:, None] + torch.arange(spec.frames)]


def encoder_features(encoder: Encoder, name: str) -> FeatureNetwork:
    module = PooledEncoder(encoder)
    projected = "" if module.projection is None else f", projected to {PROJECTED:,} features"
    return FeatureNetwork(module, f"encoder {name}{projected}", gives_logits=False)
