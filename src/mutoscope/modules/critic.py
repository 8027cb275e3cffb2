"""A discriminator together with its pretext task."""

import torch
from torch import Tensor, nn

from mutoscope.errors import UserError
from mutoscope.losses.adversarial import called_fake, called_real
from mutoscope.losses.classification import Attempt
from mutoscope.modules.pretext import PretextTask
from mutoscope.nets import Discriminator
from mutoscope.transforms.augment import diff_augment
from mutoscope.transforms.temporal import random_frame


class Critic(nn.Module):
    """Every method takes clips. Real, generated and shuffled ones pass separately, as BatchNorm requires."""

    def __init__(self, discriminator: Discriminator, task: PretextTask | None, one_frame: bool, augment: bool) -> None:
        super().__init__()
        self.discriminator, self.task = discriminator, task
        self.one_frame, self.augment = one_frame, augment

    def logits(self, clips: Tensor) -> Tensor:
        pixels = random_frame(clips) if self.one_frame else clips
        return self.discriminator(diff_augment(pixels) if self.augment else pixels)

    def discriminator_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        return called_real(self.logits(real)) + called_fake(self.logits(fake))

    def generator_loss(self, fake: Tensor) -> Tensor:
        return called_real(self.logits(fake))

    def pretext(self, clips: Tensor, real: bool) -> Attempt:
        assert self.task is not None
        return self.task(self.discriminator.features, clips, real)


@torch.no_grad()
def feature_shape(discriminator: Discriminator, *pixels: int) -> torch.Size:
    """The shape of one input's features, found by trying it, so that any discriminator can be given a head."""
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
