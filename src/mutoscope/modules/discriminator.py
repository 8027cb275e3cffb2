"""A discriminator together with its pretext task."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mutoscope.errors import UserError
from mutoscope.losses.svgan import LossAndAccuracy, fake_loss, real_loss
from mutoscope.modules.pretext import PretextTask
from mutoscope.nets import Discriminator
from mutoscope.transforms.augment import diff_augment
from mutoscope.transforms.clips import randint, take


def spread_frames(clips: Tensor, count: int) -> Tensor:
    """Return `count` frames of each clip, evenly spaced from a random one, as `(B × count, 3, H, W)`."""
    length = clips.shape[1]
    offsets = torch.arange(count, device=clips.device) * length // count
    return take(clips, (randint(clips, length)[:, None] + offsets) % length).flatten(0, 1)


class MultiTaskDiscriminator(nn.Module):
    """A discriminator with the head of its pretext task. Every method takes clips.

    Args:
        network: The discriminator.
        task: Its pretext task, if any.
        augment: Whether its inputs are augmented.
        frames: It sees so many frames of each clip; with 0, whole clips.
        share: It sees only this share of a batch.
        gain: Multiplies its logits, whose size spectral norm bounds.
    """

    def __init__(
        self,
        network: Discriminator,
        task: PretextTask | None,
        augment: bool,
        frames: int = 0,
        share: float = 1,
        gain: float = 1,
    ) -> None:
        super().__init__()
        self.network, self.task = network, task
        self.augment, self.frames, self.share, self.gain = augment, frames, share, gain

    def logits(self, *batches: Tensor) -> Sequence[Tensor]:
        """Return logits for each of these equally long batches. They share a pass, unless BatchNorm would mix them."""
        if len(batches) > 1 and self.network.mixes_samples:
            return [self.logits(clips)[0] for clips in batches]
        clips = torch.cat([clips[: math.ceil(self.share * len(clips))] for clips in batches])
        pixels = spread_frames(clips, self.frames) if self.frames else clips
        return (self.gain * self.network(diff_augment(pixels) if self.augment else pixels)).chunk(len(batches))

    def discriminator_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        of_real, of_fake = self.logits(real, fake)
        return real_loss(of_real) + fake_loss(of_fake)

    def generator_loss(self, fake: Tensor) -> Tensor:
        return real_loss(*self.logits(fake))

    def pretext(self, clips: Tensor, real: bool) -> LossAndAccuracy:
        assert self.task is not None
        return self.task(self.network.features, clips, real)


@torch.no_grad()
def feature_shape(discriminator: Discriminator, *pixels: int) -> torch.Size:
    """Return the shape of one input's features, found by trying it, so that any discriminator can be given a head."""
    name, shape = type(discriminator).__name__, (1, *pixels)
    try:
        features = discriminator.eval().features(torch.zeros(shape, device=next(discriminator.parameters()).device))
        discriminator.judge(features)
    except RuntimeError as error:
        raise UserError(f"{name} can't take {shape}: {error}. Give it the generator's size and frames.") from error
    finally:
        discriminator.train()
    if features.ndim != len(shape):
        raise UserError(f"{name}.features must give {len(shape)} axes for {shape}, not {tuple(features.shape)}.")
    return features.shape[1:]
