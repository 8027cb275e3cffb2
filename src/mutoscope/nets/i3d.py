"""Inflated Inception-v1 (Carreira and Zisserman, 2017), the network whose logits FVD compares. Inference only."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.nets.fast.frozen import FrozenConv, max_pool

CLASSES = 400
SIZE = 224
MIN_FRAMES = 9
# TensorFlow's, which the weights were trained with. PyTorch's 1e-5 moves a score by about 0.2%.
BATCH_NORM_EPSILON = 1e-3
GPU_FRAMES_AT_ONCE = 256

StateDict = Mapping[str, Tensor]


def _conv(weights: StateDict, *names: str, stride: int = 1) -> FrozenConv:
    """Return the named convolutions side by side as one, with their BatchNorm folded in."""

    def joined(part: str) -> Tensor:
        return torch.cat([weights[f"{name}.{part}"] for name in names]).float()

    scale = joined("bn.weight") / (joined("bn.running_var") + BATCH_NORM_EPSILON).sqrt()
    bias = joined("bn.bias") - joined("bn.running_mean") * scale
    return FrozenConv(joined("conv3d.weight") * scale.view(-1, 1, 1, 1, 1), bias, stride)


class Inception(nn.Module):
    """Four branches. Three begin with a 1×1×1 convolution of the same input, and those run as one."""

    def __init__(self, weights: StateDict, name: str) -> None:
        super().__init__()
        entries = [f"{name}.{branch}" for branch in ("b0", "b1a", "b2a")]
        self.widths = [len(weights[f"{entry}.conv3d.weight"]) for entry in entries]
        self.entries = _conv(weights, *entries)
        self.wide, self.narrow, self.pooled = (_conv(weights, f"{name}.{branch}") for branch in ("b1b", "b2b", "b3b"))

    def forward(self, x: Tensor) -> Tensor:
        direct, wide, narrow = self.entries(x).split(self.widths, 1)
        branches = direct, self.wide(wide), self.narrow(narrow), self.pooled(max_pool(x, (3, 3), (1, 1)))
        return torch.cat([branch.movedim(1, -1) for branch in branches], -1).movedim(-1, 1)


class I3D(nn.Module):
    """Clips `(B, T, 3, H, W)` in [0, 1], of any size and 9 frames or more, to `(B, 400)` logits.

    Args:
        weights: A state dict with the keys of `i3d_pretrained_400.pt`.
    """

    head_weight: Tensor
    head_bias: Tensor

    def __init__(self, weights: StateDict) -> None:
        super().__init__()

        def blocks(*names: str) -> nn.Module:
            return nn.Sequential(*(Inception(weights, f"Mixed_{name}") for name in names))

        kernels = {name: weight for name, weight in weights.items() if name.endswith(".conv3d.weight")}
        self.shapes = {name.removesuffix(".conv3d.weight"): list(weight.shape) for name, weight in kernels.items()}
        self.stage1 = _conv(weights, "Conv3d_1a_7x7", stride=2)
        self.stage2 = nn.Sequential(_conv(weights, "Conv3d_2b_1x1"), _conv(weights, "Conv3d_2c_3x3"))
        self.stage3 = blocks("3b", "3c")
        self.stage4 = blocks("4b", "4c", "4d", "4e", "4f")
        self.stage5 = blocks("5b", "5c")
        self.register_buffer("head_weight", weights["logits.conv3d.weight"].flatten(1).float())
        self.register_buffer("head_bias", weights["logits.conv3d.bias"].float())

    def forward(self, clips: Tensor) -> Tensor:
        # The head is linear, so the mean over its windows of two frames can come first.
        pooled = F.avg_pool1d(self.maps(clips).mean((3, 4)), 2, 1).mean(2)
        return (pooled[:, None] * self.head_weight).sum(2) + self.head_bias  # a product would round by batch size

    def maps(self, clips: Tensor) -> Tensor:
        """Return the last block's features, `(B, 1024, t, 7, 7)`."""
        # On a CPU one clip fills the cache. A GPU needs more to keep it busy.
        at_once = 1 if clips.is_cpu else max(GPU_FRAMES_AT_ONCE // clips.shape[1], 1)
        return torch.cat([self._maps(chunk) for chunk in clips.split(at_once)])

    def _maps(self, clips: Tensor) -> Tensor:
        frames = (clips.flatten(0, 1) * 2 - 1).contiguous(memory_format=torch.channels_last)
        frames = F.interpolate(frames, (SIZE, SIZE), mode="bilinear")
        x = self.stage1(frames.unflatten(0, clips.shape[:2]).transpose(1, 2))
        x = self.stage2(max_pool(x, (1, 3), (1, 2)))
        x = self.stage3(max_pool(x, (1, 3), (1, 2)))
        x = self.stage4(max_pool(x, (3, 3), (2, 2)))
        return self.stage5(max_pool(x, (2, 2), (2, 2)))
