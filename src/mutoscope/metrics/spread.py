"""How far a Fréchet distance would move with other videos from the same sources."""

import math

import numpy as np
import torch
from torch import Tensor

from mutoscope.metrics.frechet import frechet_distance, moments

MOST_GROUPS, FEWEST_GROUPS = 20, 4


def standard_error(
    real: Tensor, real_videos: Tensor | None, fake: Tensor, fake_videos: Tensor | None, correction: int = 1
) -> float | None:
    """The jackknife's standard error for features `(N, D)` from the videos `(N,)`, or None for too few videos.

    It leaves out whole videos, a group from each side at a time, because clips of one video are alike. A bootstrap
    would repeat clips, which acts as fewer clips and raises every replicate. Where the videos are unknown, each
    clip counts as one.
    """
    real_videos = torch.arange(len(real)) if real_videos is None else real_videos
    fake_videos = torch.arange(len(fake)) if fake_videos is None else fake_videos
    groups = min(MOST_GROUPS, len(real_videos.unique()), len(fake_videos.unique()))
    if groups < FEWEST_GROUPS:
        return None
    real_group, fake_group = _deal(real_videos, groups), _deal(fake_videos, groups)
    distances = [
        frechet_distance(moments(real[real_group != group]), moments(fake[fake_group != group]), correction)
        for group in range(groups)
    ]
    return math.sqrt((groups - 1) * float(torch.stack(distances).var(correction=0)))


def _deal(videos: Tensor, groups: int) -> Tensor:
    """Each clip's group. Videos are shuffled first, because neighbours in a listing share a class or a subject."""
    distinct, place = videos.unique(return_inverse=True)
    return torch.from_numpy(np.random.default_rng(0).permutation(len(distinct)))[place] % groups
