"""Random crops, shifts and frames of clips, with one random value a sample, made on the samples' own device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def uniform(samples: Tensor, low: float, high: float) -> Tensor:
    return torch.rand(len(samples), device=samples.device) * (high - low) + low


def chance(samples: Tensor, probability: float) -> Tensor:
    return uniform(samples, 0, 1) < probability


def randint(samples: Tensor, limit: int) -> Tensor:
    return torch.randint(limit, (len(samples),), device=samples.device)


def per_sample(values: Tensor, samples: Tensor) -> Tensor:
    """Reshape `(B,)` to broadcast against `samples`."""
    return values.view(-1, *[1] * (samples.ndim - 1))


def window(pixels: Tensor, width: Tensor, height: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Stretch a window of each sample over the whole frame, with grey outside the picture.

    `width` and `height` are shares of the frame, negative to mirror. The centre `(x, y)` runs from -1 to 1.
    """

    def taps(length: int, extent: Tensor, centre: Tensor) -> Tensor:
        """Return bilinear weights `(B, out, in)`. A matrix product has a quick and repeatable gradient."""
        pixel = torch.arange(length, device=pixels.device) - (length - 1) / 2
        source = pixel * extent[:, None] + centre[:, None] * length / 2
        inside = source.clamp(pixel[0], pixel[-1])
        return F.relu(1 - (inside[..., None] - pixel).abs()) * (source.abs() <= length / 2)[..., None]

    with torch.autocast(pixels.device.type, enabled=False):
        rows, columns = taps(pixels.shape[-2], height, y), taps(pixels.shape[-1], width, x)
        return torch.einsum("byh,b...hw,bxw->b...yx", rows, pixels - 0.5, columns) + 0.5


def random_shift(pixels: Tensor, share: float) -> Tensor:
    """Shift by whole pixels, up to `share` of the frame each way, with grey outside the picture."""

    def sources(length: int) -> Tensor:
        most = round(length * share)
        return torch.arange(length, device=pixels.device) + (randint(pixels, 2 * most + 1) - most)[:, None]

    height, width = pixels.shape[-2:]
    x, y = sources(width)[:, None], sources(height)[..., None]
    outside = ((x < 0) | (x >= width) | (y < 0) | (y >= height)).flatten(1)[:, None]
    planes = pixels.reshape(len(pixels), -1, height * width)
    # Wrapping round takes each pixel once, so the gradient is repeatable on a GPU too.
    places = (y % height * width + x % width).flatten(1)[:, None].expand_as(planes)
    return planes.gather(2, places).masked_fill_(outside, 0.5).view(pixels.shape)


def random_crop(pixels: Tensor, share: float) -> Tensor:
    """Enlarge a window of `share` of each side."""
    x, y = (uniform(pixels, share - 1, 1 - share) for _ in range(2))
    return window(pixels, torch.full_like(x, share), torch.full_like(y, share), x, y)


def random_resized_crop(pixels: Tensor, least_area: float) -> Tensor:
    """Enlarge a window of any area from `least_area` up, between 3:4 and 4:3, mirrored half of the time."""
    area, aspect = uniform(pixels, least_area, 1), uniform(pixels, -math.log(4 / 3), math.log(4 / 3)).exp()
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    x, y = uniform(pixels, -1, 1) * (1 - width), uniform(pixels, -1, 1) * (1 - height)
    return window(pixels, torch.where(chance(pixels, 0.5), -width, width), height, x, y)


def take(clips: Tensor, indices: Tensor) -> Tensor:
    """Return each clip's own entries along time, for indices `(B,)` or `(B, N)`."""
    rows = torch.arange(len(clips), device=clips.device).view(-1, *[1] * (indices.ndim - 1))
    # Frames are whole blocks of memory, and `index_select` moves them as such, in both directions.
    frames = clips.flatten(0, 1).index_select(0, (rows * clips.shape[1] + indices).flatten())
    return frames.unflatten(0, indices.shape)


def random_frame(clips: Tensor) -> Tensor:
    return take(clips, randint(clips, clips.shape[1]))


def distant_frames(clips: Tensor) -> tuple[Tensor, Tensor]:
    """Return two frames of each clip, half the clip or more apart. Every such pair is as likely as any other."""
    length = clips.shape[1]
    pairs = torch.triu_indices(length, length, (length + 1) // 2, device=clips.device)
    first, second = take(clips, pairs.T[randint(clips, pairs.shape[1])]).unbind(1)
    return first, second
