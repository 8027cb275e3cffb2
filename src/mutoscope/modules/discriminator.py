"""A discriminator together with its pretext task, and with a classifier if generation is steered by label."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mutoscope.errors import UserError
from mutoscope.losses.svgan import LossAndAccuracy, classification, fake_loss, real_loss
from mutoscope.modules.pretext import PretextTask
from mutoscope.nets import Discriminator
from mutoscope.transforms.augment import diff_augment
from mutoscope.transforms.clips import per_sample, randint, take

LABEL_WEIGHT = 0.3


class Prediction(NamedTuple):
    logits: Tensor
    label_loss: Tensor | float = 0.0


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
        channels: Those of its features.
        augment: Whether its inputs are augmented.
        frames: It sees so many frames of each clip; with 0, whole clips.
        share: It sees only this share of a batch.
        gain: Multiplies its logits, whose size spectral norm bounds.
    """

    def __init__(
        self,
        network: Discriminator,
        task: PretextTask | None,
        channels: int,
        augment: bool,
        frames: int = 0,
        share: float = 1,
        gain: float = 1,
    ) -> None:
        super().__init__()
        self.network, self.task, self.channels = network, task, channels
        self.augment, self.frames, self.share, self.gain = augment, frames, share, gain
        self.classifier: nn.Linear | None = None

    def add_classifier(self, classes: int) -> None:
        self.classifier = nn.utils.skip_init(nn.Linear, 2 * self.channels, classes)
        for weight in self.classifier.parameters():
            nn.init.zeros_(weight)

    def predict(self, *batches: Tensor, labels: Tensor | None = None) -> Sequence[Prediction]:
        """Predict for each of these equally long batches. They share a pass, unless BatchNorm would mix them."""
        if len(batches) > 1 and self.network.mixes_samples:
            return [self.predict(clips, labels=labels)[0] for clips in batches]
        count = math.ceil(self.share * len(batches[0]))
        clips = torch.cat([clips[:count] for clips in batches])
        pixels = spread_frames(clips, self.frames) if self.frames else clips
        pixels = diff_augment(pixels) if self.augment else pixels
        if labels is None or self.classifier is None:
            return [Prediction(logits) for logits in (self.gain * self.network(pixels)).chunk(len(batches))]
        features = self.network.features(pixels)
        logits, pooled = self.gain * self.network.judge(features), features.flatten(2)
        scores = self.classifier(torch.cat([pooled.mean(2), pooled.amax(2)], 1)).float()
        labels = labels[:count].repeat_interleave(self.frames or 1)
        # The class's score joins the logits (Miyato and Koyama, 2018), so a clip must look real for its own class.
        return [
            Prediction(part + per_sample(own.gather(1, labels[:, None]), part), classification(own, labels).loss)
            for part, own in zip(logits.chunk(len(batches)), scores.chunk(len(batches)), strict=True)
        ]

    def discriminator_loss(self, real: Tensor, fake: Tensor, labels: Tensor | None = None) -> Tensor:
        of_real, of_fake = self.predict(real, fake, labels=labels)
        return real_loss(of_real.logits) + fake_loss(of_fake.logits) + of_real.label_loss

    def generator_loss(self, fake: Tensor, labels: Tensor | None = None) -> Tensor:
        (of_fake,) = self.predict(fake, labels=labels)
        return real_loss(of_fake.logits) + LABEL_WEIGHT * of_fake.label_loss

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
        remedy = "Give it the generator's size and frames, and leave out sparse_frames if it needs whole clips."
        raise UserError(f"{name} can't take {shape}: {error}. {remedy}") from error
    finally:
        discriminator.train()
    if features.ndim != len(shape):
        raise UserError(f"{name}.features must give {len(shape)} axes for {shape}, not {tuple(features.shape)}.")
    return features.shape[1:]
