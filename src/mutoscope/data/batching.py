"""Batches of cached clips: by step for training, and shared among ranks for scoring."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import LabelledBatch, ScoringBatch
from mutoscope.clips import Clip, ClipSpec, stack_clips
from mutoscope.clips.offsets import random_clips, random_crops
from mutoscope.clips.store import Frames, cut_stored
from mutoscope.seeds import derive_seed


def _read(videos: Frames, clips: Sequence[Clip], spec: ClipSpec) -> Tensor:
    return stack_clips(cut_stored(videos, clips, spec.frames), spec, len(clips))


@dataclass
class ClipsByStep:
    """Gives the training batch of step k, a pure function of seed, rank and k. With `labels`, it is labelled."""

    videos: Frames
    spec: ClipSpec
    batch_size: int
    seed: int
    rank: int
    labels: np.ndarray | None = None
    held: FramesOnDevice | None = None

    def __call__(self, step: int) -> Tensor | LabelledBatch:
        choose, stream = (random_crops, "samples") if self.spec.per_video else (random_clips, "batch")
        clips = choose(self.videos.lengths, self.batch_size, self.spec, derive_seed(self.seed, stream, self.rank, step))
        pixels = self.held.cut(clips) if self.held else _read(self.videos, clips, self.spec)
        if self.labels is None:
            return pixels
        return LabelledBatch(pixels, _send(self.labels[[clip.video for clip in clips]], pixels.device))

    @property
    def bytes(self) -> int:
        return int(self.videos.lengths @ self.videos.sizes.prod(1)) * 3

    def hold_on(self, device: torch.device) -> None:
        self.held = FramesOnDevice(self.videos, self.spec, device)


class FramesOnDevice:
    """Videos, which may differ in size, as one run of pixels. `cut` gives what `stack_clips` would."""

    def __init__(self, videos: Frames, spec: ClipSpec, device: torch.device) -> None:
        counts = videos.lengths * videos.sizes.prod(1)
        self.firsts, self.sizes, self.spec = counts.cumsum() - counts, videos.sizes, spec
        pixels = torch.empty((int(counts.sum()), 3), dtype=torch.uint8, device=device)
        for video, place in enumerate(pixels.split(counts.tolist())):
            place.copy_(torch.tensor(videos.read(video)).view(-1, 3))
        # A view, whose n-th item is a crop's width of pixels from the n-th on: one number then names a row of a crop.
        self.rows = pixels.unfold(0, spec.size[1], 1).transpose(1, 2)

    def cut(self, clips: Sequence[Clip]) -> Tensor:
        spec, device, videos = self.spec, self.rows.device, [clip.video for clip in clips]
        heights, widths = self.sizes[videos].T
        tops, lefts = np.array([clip.corner(self.sizes[clip.video], spec.size) for clip in clips]).T
        times = np.array([clip.times(spec.frames)[:: -1 if spec.reverse else 1] for clip in clips])
        corners = (self.firsts[videos] + tops * widths + lefts)[:, None] + times * (heights * widths)[:, None]
        crops = self.rows[_send(corners[..., None] + np.arange(spec.size[0]) * widths[:, None, None], device)]
        if (mirrored := np.array([clip.mirrored for clip in clips])).any():
            crops = torch.where(_send(mirrored, device).view(-1, 1, 1, 1, 1), crops.flip(3), crops)
        return crops.movedim(-1, 2)


def _send(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy to the device, from pinned memory so that the host needn't wait."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


@dataclass(eq=False)
class ScoringLoader:
    """One rank's share of `clips`. No clip is repeated, and all ranks get equally many batches, if need be empty."""

    videos: Frames
    clips: list[Clip]
    spec: ClipSpec
    batch_size: int
    rank: int = 0
    world_size: int = 1

    def __len__(self) -> int:
        return math.ceil(len(self.clips) / (self.batch_size * self.world_size))

    def __iter__(self) -> Iterator[ScoringBatch]:
        share = torch.arange(len(self.clips))[self.rank :: self.world_size]
        for index in range(len(self)):
            ids = share[index * self.batch_size : (index + 1) * self.batch_size]
            clips = [self.clips[number] for number in ids.tolist()]
            videos = torch.tensor([clip.video for clip in clips], dtype=torch.int64)
            yield ScoringBatch(_read(self.videos, clips, self.spec), ids, videos)
