"""G3AN's factorised self-attention."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F


class _GatedAttention(nn.Module):
    """Unscaled attention over `(B, N, C)`, added through a gate that starts shut."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = max(channels // 8, 1)
        self.query, self.key = nn.Linear(channels, narrow), nn.Linear(channels, narrow)
        self.value = nn.Linear(channels, channels)
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        # The fused kernels need an axis of heads.
        query, key, value = (layer(x)[:, None] for layer in (self.query, self.key, self.value))
        return x + self.gate * F.scaled_dot_product_attention(query, key, value, scale=1.0)[:, 0]


class FactorisedAttention(nn.Module):
    """Each position of `(B, C, T, H, W)` attends over time, and then each frame over space."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.time, self.space = _GatedAttention(channels), _GatedAttention(channels)

    def forward(self, video: Tensor) -> Tensor:
        batch, _, _, height, _ = video.shape
        x = self.time(rearrange(video, "b c t h w -> (b h w) t c"))
        x = self.space(rearrange(x, "(b n) t c -> (b t) n c", b=batch))
        return rearrange(x, "(b t) (h w) c -> b c t h w", b=batch, h=height)
