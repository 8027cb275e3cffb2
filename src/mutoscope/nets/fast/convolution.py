"""Drop-in convolutions that take the quickest route for their shapes, precision and device."""

from functools import partial
from typing import Any

import torch
from einops import einsum, rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.devices import is_on
from mutoscope.nets.fast import one_axis, small_maps, winograd

type Sizes = tuple[int, ...]

POINTWISE = (1, 1, 1, 1, 0, 0)  # kernel, stride and padding over rows and columns


def channels_last(x: Tensor) -> Tensor:
    """Return the same tensor `(B, C, ...)`, with the channels adjacent in memory."""
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if is_on("channels_last") else x.contiguous()


def _as_autocast(x: Tensor) -> Tensor:
    """Round now what autocast would round later, so that rearranging it moves half as much."""
    is_rounded = x.dtype == torch.float32 and not x.is_meta and torch.is_autocast_enabled(x.device.type)
    return x.to(torch.get_autocast_dtype(x.device.type)) if is_rounded else x


class _Unviewed(torch.autograd.Function):
    """Hides that a layer's output is a view of a tensor that nothing else holds.

    After a view, an in-place activation copies its gradient twice, and out of channels-last order.
    """

    @staticmethod
    def forward(ctx: Any, view: Tensor) -> Tensor:
        return view.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad


def _biased(y: Tensor, bias: Tensor | None) -> Tensor:
    return y if bias is None else y + bias.to(y.dtype).view(-1, *[1] * (y.ndim - 2))


def _axes(x: Tensor, weight: Tensor, stride: Sizes, padding: Sizes, transposed: bool) -> tuple[winograd.Axis, ...]:
    """Describe a convolution; for a transposed one, the ordinary one that goes the other way."""
    shapes = zip(x.shape[2:], weight.shape[2:], stride, padding, strict=True)
    return tuple(winograd.Axis((n - 1) * s - 2 * p + k if transposed else n, k, s, p) for n, k, s, p in shapes)


def _direct(x: Tensor, weight: Tensor, bias: Tensor | None, stride: Sizes, padding: Sizes, transposed: bool) -> Tensor:
    """Convolve with every multiplication. Where frames don't mix, or pixels don't, the 2D kernels are better tuned."""
    if weight.ndim == 5 and (weight.shape[2], stride[0], padding[0]) == (1, 1, 0):
        frames = _direct(x.transpose(1, 2).flatten(0, 1), weight.squeeze(2), bias, stride[1:], padding[1:], transposed)
        return frames.unflatten(0, (len(x), x.shape[2])).transpose(1, 2)
    if weight.ndim == 5 and (*weight.shape[3:], *stride[1:], *padding[1:]) == POINTWISE:
        rows = _direct(x.flatten(3), weight.squeeze(4), bias, stride[:2], padding[:2], transposed)
        return rows.unflatten(3, x.shape[3:])
    if x.is_cpu and small_maps.suits(axes := _axes(x, weight, stride, padding, transposed), len(weight)):
        return _biased(small_maps.convolve(x, weight, axes, transposed), bias)
    if not is_on("channels_last"):
        x, weight = x.contiguous(), weight.contiguous()
    plain = (F.conv_transpose2d, F.conv_transpose3d) if transposed else (F.conv2d, F.conv3d)
    return plain[weight.ndim - 4](x, weight, bias, stride, padding)


def _to_phases(x: Tensor) -> Tensor:
    # Two copies of whole rows are quicker than one that alternates between them.
    rows = rearrange(x, "b c ... (h p) (w q) -> p b ... h w (q c)", p=2, q=2)
    return torch.cat(rows.unbind(), -1).movedim(-1, 1)


def _by_phases(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: Sizes, padding: Sizes, transposed: bool
) -> Tensor:
    """Run a 4×4 kernel at stride 2 as a 2×2 one over four phases: 12 channels fill a vector register, and 3 don't."""
    stride, padding = (*stride[:-2], 1, 1), (*padding[:-2], 0, 0)
    if not transposed:
        return _direct(_to_phases(F.pad(x, (1, 1, 1, 1))), _to_phases(weight), bias, stride, padding, False)
    phases = _direct(x, _to_phases(weight), None if bias is None else bias.repeat(4), stride, padding, True)
    return rearrange(phases, "b (p q c) ... h w -> b ... (h p) (w q) c", p=2, q=2).movedim(-1, 1)[..., 1:-1, 1:-1]


def _quickest(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: Sizes, padding: Sizes, transposed: bool
) -> Tensor:
    axes = _axes(x, weight, stride, padding, transposed)
    if weight.shape[1] in (3, 4) and all(axis[1:4] == (4, 2, 1) and axis.length % 2 == 0 for axis in axes[-2:]):
        return _by_phases(x, weight, bias, stride, padding, transposed)
    # A GPU is short of bandwidth, not of multiplications.
    sizes = axes, len(x), weight.shape[1], len(weight)
    if x.is_cpu and x.dtype.itemsize >= 4 and (tiled := winograd.plan(*sizes)):
        return _biased(winograd.convolve(x, weight, tiled, transposed), bias)
    if x.is_cpu and x.dtype == torch.bfloat16 and (first := one_axis.plan(*sizes)):
        plain = partial(_direct, bias=None, stride=stride, padding=(0, *padding[1:]), transposed=transposed)
        return _biased(one_axis.convolve(x, weight, first, transposed, plain), bias)
    return _direct(x, weight, bias, stride, padding, transposed)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: Sizes, padding: Sizes, transposed: bool) -> Tensor:
    """Return a 2D or 3D convolution, or its transpose."""
    y = _quickest(_as_autocast(x), weight, bias, stride, padding, transposed)
    return y if torch.compiler.is_compiling() else _Unviewed.apply(y)


class _Fast:
    """Takes the quick routes where a layer has only a kernel, a stride and zero padding, and torch's otherwise."""

    def reset_parameters(self: Any) -> None:
        super().reset_parameters()  # type: ignore[misc]
        self.weight.data = channels_last(self.weight.data)

    def forward(self: Any, input: Tensor, *output_size: Any, **options: Any) -> Tensor:
        # A quick route is chosen for one batch size, and an exported graph must take any.
        is_usual = input.ndim == len(self.kernel_size) + 2 and _is_plain(self) and not torch.compiler.is_exporting()
        if output_size or options or not is_usual:
            return super().forward(input, *output_size, **options)  # type: ignore[misc]
        # `weight` is read only once: under spectral norm, each read is a power iteration.
        return convolve(input, self.weight, self.bias, self.stride, self.padding, self.transposed)


def _is_plain(conv: Any) -> bool:
    zero_padded = conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    return zero_padded and conv.groups == max(conv.dilation) == 1 and not any(conv.output_padding)


class Conv2d(_Fast, nn.Conv2d): ...


class Conv3d(_Fast, nn.Conv3d): ...


class ConvTranspose2d(_Fast, nn.ConvTranspose2d): ...


class ConvTranspose3d(_Fast, nn.ConvTranspose3d): ...


def join_still(still: Tensor, video: Tensor) -> Tensor:
    """Repeat `(B, C, 1, H, W)` in every frame of `(B, D, T, H, W)`, to give `(B, C + D, T, H, W)`."""
    return channels_last(torch.cat([still.expand(-1, -1, *video.shape[2:]), video], 1))


def convolve_with_still(conv: Conv3d | ConvTranspose3d, still: Tensor, video: Tensor) -> Tensor:
    """Return `conv(join_still(still, video))`, at half the work if it acts only within frames or only across them."""
    taps, stride = conv.kernel_size[0], conv.stride[0]
    within_frames = (taps, stride, conv.padding[0]) == (1, 1, 0)
    across_frames = conv.transposed and (*conv.kernel_size[1:], *conv.stride[1:], *conv.padding[1:]) == POINTWISE
    if not (_is_plain(conv) and (within_frames or across_frames)) or isinstance(conv.padding, str):
        return conv(join_still(still, video))
    for_still, for_video = conv.weight.split([still.shape[1], video.shape[1]], 0 if conv.transposed else 1)
    moving = convolve(video, for_video, conv.bias, conv.stride, conv.padding, conv.transposed)
    if within_frames:
        return moving + convolve(still, for_still, None, conv.stride, conv.padding, conv.transposed)
    # Each tap sees the same picture, so an output frame is the sum of the taps that reach it.
    frame = torch.arange(moving.shape[2], device=still.device)[:, None]
    source = frame + conv.padding[0] - torch.arange(taps, device=still.device)
    reaches = (source % stride == 0) & (source >= 0) & (source < stride * video.shape[2])
    by_tap = einsum(still[:, :, 0], for_still[..., 0, 0], "b i h w, i o k -> b k h w o")
    by_frame = reaches.to(by_tap.dtype).expand(len(still), -1, -1) @ by_tap.flatten(2)
    return moving + by_frame.unflatten(2, by_tap.shape[2:]).movedim(-1, 1)
