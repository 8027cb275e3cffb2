"""SVGAN's pretext tasks and their ablations. Each sets a problem from clips, and solves it from their features."""

from collections.abc import Callable
from itertools import combinations, permutations

import torch
from torch import Tensor, nn

from mutoscope.errors import UserError
from mutoscope.losses.svgan import LossAndAccuracy, classification, contrastive
from mutoscope.transforms.augment import simclr_augment
from mutoscope.transforms.clips import distant_frames, randint, random_crop, random_frame, take

Encoder = Callable[[Tensor], Tensor]
SEGMENTS = 4
SEGMENT_CROP = 7 / 8


class PretextTask(nn.Module):
    name: str
    """What its loss and accuracy are logged as."""

    def forward(self, encode: Encoder, clips: Tensor, real: bool) -> LossAndAccuracy:
        raise NotImplementedError


def _over_space(features: Tensor) -> Tensor:
    return features.mean((-2, -1))


class AppearanceContrast(PretextTask):
    """Section 3.1: two frames of one clip should look more alike than frames of different clips."""

    name = "appearance"

    def __init__(self, channels: int, temperature: float, temporal_sampling: bool, literal: bool) -> None:
        super().__init__()
        self.temperature, self.temporal_sampling, self.literal = temperature, temporal_sampling, literal
        self.head = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, 128))

    def forward(self, encode: Encoder, clips: Tensor, real: bool) -> LossAndAccuracy:
        if len(clips) < 2:
            raise UserError("Contrasting clips needs a batch_size of 2 or more. Or set image_task to none.")
        views = torch.cat(distant_frames(clips) if self.temporal_sampling else [random_frame(clips)] * 2)
        # Generated views stay as they are, unless augmentation is all that tells them apart.
        if real or not self.temporal_sampling:
            views = simclr_augment(views)
        first, second = self.head(_over_space(encode(views))).chunk(2)
        return contrastive(first, second, self.temperature, self.literal)


class RotationPrediction(PretextTask):
    """Table 3: by how many right angles was a frame turned? Each frame is shown all four ways."""

    name = "rotation"

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.head = nn.Linear(channels, 4)

    def forward(self, encode: Encoder, clips: Tensor, real: bool) -> LossAndAccuracy:
        frames = random_frame(clips)
        turned = torch.cat([frames.rot90(turns, (-2, -1)) for turns in range(4)])
        labels = torch.arange(len(turned), device=clips.device) // len(frames)
        return classification(self.head(_over_space(encode(turned))), labels)


class _Puzzle(PretextTask):
    name = "puzzle"
    orders: Tensor

    def __init__(self, frames: int, crop: bool) -> None:
        super().__init__()
        if frames % SEGMENTS:
            raise UserError(f"The puzzle needs frames to be a multiple of 4, not {frames}. Or set video_task to none.")
        self.crop = crop
        self.register_buffer("orders", torch.tensor(list(permutations(range(SEGMENTS)))), persistent=False)

    def shuffle(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """Return segments `(B, 4, T / 4, C, H, W)` in a random order, and that order's number."""
        labels = randint(clips, len(self.orders))
        segments = take(clips.unflatten(1, (SEGMENTS, -1)), self.orders[labels])
        if self.crop:  # so that a continuous background can't give the order away
            segments = random_crop(segments.flatten(0, 1), SEGMENT_CROP).unflatten(0, (-1, SEGMENTS))
        return segments, labels


class TemporalPuzzle(_Puzzle):
    """Section 3.2: the encoder sees a whole clip with its segments shuffled, and names their order."""

    def __init__(self, channels: int, steps: int, frames: int, crop: bool) -> None:
        super().__init__(frames, crop)
        self.head = nn.Linear(channels * steps, len(self.orders))

    def forward(self, encode: Encoder, clips: Tensor, real: bool) -> LossAndAccuracy:
        segments, labels = self.shuffle(clips)
        # The time axis stays: pooling it would throw the order away.
        return classification(self.head(_over_space(encode(segments.flatten(1, 2))).flatten(1)), labels)


class SegmentPuzzle(_Puzzle):
    """Table 5's clip-level puzzle: segments are encoded one by one, and the order is named from their pairs."""

    def __init__(self, channels: int, frames: int, crop: bool) -> None:
        super().__init__(frames, crop)
        self.pair = nn.Sequential(nn.Linear(2 * channels, channels), nn.ReLU())
        self.head = nn.Linear(SEGMENTS * (SEGMENTS - 1) // 2 * channels, len(self.orders))

    def forward(self, encode: Encoder, clips: Tensor, real: bool) -> LossAndAccuracy:
        segments, labels = self.shuffle(clips)
        # A segment is too short for the encoder, so its first and last frames are held to fill a clip.
        length, short = clips.shape[1], segments.shape[2]
        held = (torch.arange(length, device=clips.device) - (length - short) // 2).clamp(0, short - 1)
        codes = _over_space(encode(segments.flatten(0, 1)[:, held])).mean(2).unflatten(0, (-1, SEGMENTS))
        pairs = [self.pair(torch.cat(pair, 1)) for pair in combinations(codes.unbind(1), 2)]
        return classification(self.head(torch.cat(pairs, 1)), labels)
