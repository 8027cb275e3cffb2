"""Picking and reordering the frames of clips `(B, T, ...)`."""

import torch
from torch import Tensor

from mutoscope.transforms.draws import below


def take(clips: Tensor, indices: Tensor) -> Tensor:
    """Each clip's own entries along time, for indices `(B,)` or `(B, N)`."""
    rows = torch.arange(len(clips), device=clips.device).view(-1, *[1] * (indices.ndim - 1))
    # Frames are whole blocks of memory, and `index_select` moves them as such, in both directions.
    frames = clips.flatten(0, 1).index_select(0, (rows * clips.shape[1] + indices).flatten())
    return frames.unflatten(0, indices.shape)


def random_frame(clips: Tensor) -> Tensor:
    return take(clips, below(clips, clips.shape[1]))


def distant_frames(clips: Tensor) -> tuple[Tensor, Tensor]:
    """Two frames of each clip, half the clip or more apart. Every such pair is as likely as any other."""
    length = clips.shape[1]
    pairs = torch.triu_indices(length, length, (length + 1) // 2, device=clips.device)
    first, second = take(clips, pairs.T[below(clips, pairs.shape[1])]).unbind(1)
    return first, second
