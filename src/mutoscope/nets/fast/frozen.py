"""I3D's convolution and pooling, with TensorFlow's SAME padding. Tensors are `(B, C, T, H, W)`, channels-last."""

import math
from functools import reduce

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.nets.fast.winograd import Axis, transforms

# Frames of output that are computed together. Longer tiles save more multiplications and lose more digits.
TILE = 8
# Numbers of each frame that change basis together.
BAND = 2**16


def same_padding(length: int, kernel: int, stride: int) -> tuple[int, int]:
    """Return the padding before and after an axis for `ceil(length / stride)` outputs. An odd one goes after."""
    total = max(kernel - (length % stride or stride), 0)
    return total // 2, total - total // 2


def max_pool(x: Tensor, kernel: tuple[int, int], stride: tuple[int, int]) -> Tensor:
    """Max-pool what a ReLU gave, with SAME padding. `kernel` and `stride` are (in time, in space).

    Torch's 3D pooling is several times slower than its 2D pooling, followed by a maximum of frames.
    """
    before = [same_padding(length, kernel[1], stride[1])[0] for length in x.shape[3:]]
    frames = F.max_pool2d(x.transpose(1, 2).flatten(0, 1), kernel[1], stride[1], before, ceil_mode=True)
    y = frames.movedim(1, -1).unflatten(0, (-1, length := x.shape[2]))
    if any(margins := same_padding(length, kernel[0], stride[0])):
        y = F.pad(y, (0, 0) * 3 + margins)
    windows = (y[:, tap :: stride[0]][:, : math.ceil(length / stride[0])] for tap in range(kernel[0]))
    return reduce(torch.maximum, windows).movedim(-1, 1)


def _joined(phases: Tensor) -> Tensor:
    """Make more channels of a stride's phases."""
    return phases[0] if len(phases) == 1 else torch.cat(phases.unbind(), -1)


class FrozenConv(nn.Module):
    """A SAME convolution with a cubic kernel and fixed weights, then ReLU."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1) -> None:
        super().__init__()
        self.register_buffer("weight", weight.contiguous(memory_format=torch.channels_last_3d))
        self.register_buffer("bias", bias)
        self.kernel, self.stride = weight.shape[2], stride
        self._filters: dict[int, list[Tensor]] = {}

    def forward(self, x: Tensor) -> Tensor:
        one_clip_on_cpu = x.is_cpu and len(x) == 1 and not x.requires_grad and not torch.is_autocast_enabled("cpu")
        return (self.winograd(x) if one_clip_on_cpu and self.kernel > 1 else self.direct(x)).relu_()

    def direct(self, x: Tensor) -> Tensor:
        if self.kernel == self.stride == 1:
            return F.linear(x.movedim(1, -1), self.weight.flatten(1), self.bias).movedim(-1, 1)
        x, padding = self._pad(x, axes=3)
        return F.conv3d(x, self.weight, self.bias, self.stride, padding)

    def winograd(self, clip: Tensor) -> Tensor:
        """Return what `direct` does, by minimal filtering along time: 8 frames take 10 2D convolutions, not 24.

        Space is left alone: there, changing the basis costs about as much in memory traffic as it saves.
        """
        clip, padding = self._pad(clip, axes=2)
        _, channels, frames, height, _ = clip.shape
        outputs, taps = math.ceil(frames / self.stride), math.ceil(self.kernel / self.stride)
        tile = math.ceil(outputs / math.ceil(outputs / TILE))
        axis = Axis((outputs + taps - 1) * self.stride, taps * self.stride, self.stride, 0, tile)
        enter, spread, leave = transforms(axis, clip.dtype)
        # The padding in time is zeros, so its columns of the matrix are dropped instead.
        enter = enter.narrow(1, same_padding(frames, self.kernel, self.stride)[0], frames)
        points = rearrange(
            enter @ rearrange(clip, "1 c t h w -> t (h w c)"),
            "(point tile phase) (h w c) -> point phase tile h w c",
            point=axis.points,
            phase=self.stride,
            h=height,
            c=channels,
        )
        if tile not in self._filters:
            self._filters[tile] = self._filters_at_points(spread)
        products = [
            F.conv2d(_joined(phases).movedim(-1, 1), kernel, None, self.stride, padding).movedim(1, -1)
            for phases, kernel in zip(points, self._filters[tile], strict=True)
        ]
        y = clip.new_empty(outputs, *products[0].shape[1:])
        # A band at a time, so that what is gathered is still in the cache when it is multiplied.
        for target, *parts in zip(*(whole.flatten(1).split(BAND, 1) for whole in (y, *products)), strict=True):
            torch.mm(leave.T, torch.cat(parts), out=target)
        return y.add_(self.bias)[None].movedim(-1, 1)

    def _filters_at_points(self, spread: Tensor) -> list[Tensor]:
        whole_taps = F.pad(self.weight, (0, 0, 0, 0, 0, -self.kernel % self.stride))
        taps = rearrange(whole_taps, "o i (tap phase) h w -> tap o h w (phase i)", phase=self.stride)
        return list(torch.tensordot(spread, taps, 1).movedim(-1, 2))

    def _pad(self, x: Tensor, axes: int) -> tuple[Tensor, int]:
        """Pad the last `axes`, or return even padding for the convolution to apply, which needs no copy."""
        if self.stride == 1:
            return x, self.kernel // 2
        lengths = reversed(x.shape[-axes:])
        return F.pad(x, [side for length in lengths for side in same_padding(length, self.kernel, self.stride)]), 0
