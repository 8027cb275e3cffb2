"""Steering any generator, by a class or by a first frame. Each condition gives the codes a mean and a deviation."""

import math
from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.errors import UserError
from mutoscope.nets.fast.convolution import Conv2d
from mutoscope.nets.gan import Latents, VideoGenerator, WithLosses
from mutoscope.nets.layers import FromPixels
from mutoscope.nets.network import Recipe, build
from mutoscope.text import did_you_mean, first_few

# A class's mean must travel several deviations, which takes a plain weight thousands of steps.
CLASS_GAIN = 5.0
FITTING_STEPS, FITTING_RATE, PRIOR_WEIGHT = 100, 0.15, 1e-5
# Two patches that differ by the tolerance are as far apart as two equal ones that lie `REACH` pixels from each other.
PATCH, PATCH_TOLERANCE, REACH, VOTE, PIXELS_AT_ONCE = 7, 0.015, 16, 5, 1024


class ConditionalGenerator(VideoGenerator):
    """A backbone with a condition. Until one is chosen, it generates from the whole distribution."""

    def __init__(self, backbone: VideoGenerator | Recipe) -> None:
        backbone = build(VideoGenerator, backbone)
        super().__init__(backbone.size, backbone.frames)
        self.backbone = backbone

    def latent_shapes(self, frames: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self.backbone.latent_shapes(frames)


class LabelGenerator(ConditionalGenerator):
    """Samples codes from one Gaussian for each class. Without a label, classes are as common as in training."""

    capturable = True
    counts: Tensor

    def __init__(self, backbone: VideoGenerator | Recipe, classes: list[str]) -> None:
        super().__init__(backbone)
        self.classes = classes
        self.label: int | None = None
        appearance, motion = self.backbone.latent_shapes(self.frames)
        self.lengths = appearance[-1], motion[-1]
        self.gaussians = nn.Parameter(torch.zeros(len(classes), 2 * sum(self.lengths)))
        self.register_buffer("counts", torch.zeros(len(classes), dtype=torch.int64))

    def with_label(self, label: str) -> Self:
        if label not in self.classes:
            known = f"It has {first_few(self.classes)}."
            raise UserError(f"The generator has no class {label}. {did_you_mean(label, self.classes, known)}")
        steered = copy(self)
        steered.label = self.classes.index(label)
        return steered

    def latent_shapes(self, frames: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The motion code is flat, and its first number chooses the class."""
        appearance, motion = super().latent_shapes(frames)
        return appearance, (1 + math.prod(motion),)

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        return self.backbone(*self._codes(appearance, motion, self._labels(motion)))

    def pieces(self, appearance: Tensor, motion: Tensor) -> Iterator[Tensor]:
        return self.backbone.pieces(*self._codes(appearance, motion, self._labels(motion)))

    def sample_with_losses(self, count: int, labels: Tensor | None, times: Tensor | None) -> WithLosses:
        assert labels is not None
        self.counts.index_add_(0, labels, torch.ones_like(labels))
        return self.backbone.frames_at(self._codes(*self.random_latents(count), labels), times), {}

    def _labels(self, motion: Tensor) -> Tensor:
        if self.label is not None:
            return torch.full((len(motion),), self.label, device=motion.device)
        totals = self.counts.cumsum(0)
        return torch.bucketize(torch.special.ndtr(motion[:, 0]) * totals[-1], totals[:-1], right=True)

    def _codes(self, appearance: Tensor, motion: Tensor, labels: Tensor) -> Latents:
        motion = motion[:, 1:].unflatten(1, (-1, *self.backbone.latent_shapes(self.frames)[1][1:]))
        means, spreads = (part.split(self.lengths, 1) for part in self.gaussians.index_select(0, labels).chunk(2, 1))
        codes = (
            (CLASS_GAIN * mean + spread.exp() * code.movedim(0, -2)).movedim(-2, 0)
            for code, mean, spread in zip((appearance, motion), means, spreads, strict=True)
        )
        return Latents(*codes)


class FirstFrameGenerator(ConditionalGenerator):
    """Continues a picture. An encoder learns, on generated clips, which codes begin with a given frame."""

    capturable = True

    def __init__(self, backbone: VideoGenerator | Recipe, width: int = 16) -> None:
        super().__init__(backbone)
        self.first_frame: Tensor | None = None
        self.lengths = [math.prod(shape) for shape in self.latent_shapes(self.frames)]
        stages = ((Conv2d(a, b, 4, 2, 1), nn.LeakyReLU(0.2)) for a, b in pairwise([3, width, 2 * width, 4 * width]))
        self.encoder = nn.Sequential(FromPixels(), *[*stage for stage in stages])
        self.head = nn.Sequential(nn.Linear(16 * width, 256), nn.LeakyReLU(0.2), nn.Linear(256, 2 * sum(self.lengths)))

    def with_first_frame(self, image: Tensor) -> Self:
        if image.shape != (shape := (3, *self.clip_spec.size)) or not image.is_floating_point():
            raise UserError(f"A first frame must be float {shape} in [0, 1], not {image.dtype} {tuple(image.shape)}.")
        steered = copy(self)
        steered.first_frame = image
        return steered

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        if self.first_frame is None:
            return self.backbone(appearance, motion)
        return torch.cat(list(self.pieces(appearance, motion)), 1)

    def pieces(self, appearance: Tensor, motion: Tensor) -> Iterator[Tensor]:
        if self.first_frame is None:
            yield from self.backbone.pieces(appearance, motion)
            return
        image, starts = self.first_frame.to(appearance), None
        for piece in self.backbone.pieces(*self._fitted(Latents(appearance, motion), image)):
            is_first, starts = starts is None, piece[:, 0] if starts is None else starts
            piece = torch.stack([by_analogy(start, image, clip) for start, clip in zip(starts, piece, strict=True)])
            if is_first:
                piece[:, 0] = image
            yield piece

    def sample_with_losses(self, count: int, labels: Tensor | None, times: Tensor | None) -> WithLosses:
        """The encoder's loss is the negative log-likelihood of the codes, given their clips' first frames."""
        codes = self.random_latents(count)
        clips = self.backbone.frames_at(codes, None if times is None else F.pad(times, (1, 0)))
        mean, spread = self._gaussian(clips[:, 0].detach())
        truth = torch.cat([code.flatten(1) for code in codes], 1)
        loss = (((truth - mean) / spread.exp()).square() / 2 + spread).mean()
        return clips if times is None else clips[:, 1:], {"loss/first_frame": loss}

    def _gaussian(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and log deviation of the flat codes, from what the features are and where they lie."""
        maps = self.encoder(frames).float()
        weights = (4 * maps).flatten(2).softmax(2).view(maps.shape)
        places = [
            weights.sum(other) @ torch.linspace(-2, 2, maps.shape[axis], device=maps.device)
            for axis, other in ((2, 3), (3, 2))
        ]
        mean, spread = self.head(torch.cat([maps.mean((2, 3)), maps.amax((2, 3)), *places], 1)).float().chunk(2, 1)
        return mean, spread.clamp(min=-3)

    def _fitted(self, noise: Latents, image: Tensor) -> Latents:
        """Sample codes from the encoder's Gaussian, and move each clip's until its first frame is like the image."""
        # A longer code extends a shorter one, so only as much of it is fitted as a training clip has.
        given, shapes = [code.flatten(1) for code in noise], self.latent_shapes(self.frames)
        mean, spread = self._gaussian(image[None])
        heads = [F.pad(code, (0, n - code.shape[1])) for code, n in zip(given, self.lengths, strict=True)]
        start = mean + spread.exp() * torch.cat(heads, 1)
        flat, first = start.clone().requires_grad_(), start.new_zeros(len(start), 1, dtype=torch.int64)
        optimizer = torch.optim.Adam([flat])
        for step in range(FITTING_STEPS):
            optimizer.param_groups[0]["lr"] = FITTING_RATE * (1 - step / FITTING_STEPS)
            with torch.enable_grad():
                codes = (part.unflatten(1, s) for part, s in zip(flat.split(self.lengths, 1), shapes, strict=True))
                error = self.backbone.frames_at(Latents(*codes), first)[:, 0] - image
                error = error - error.mean((2, 3), keepdim=True)  # `by_analogy` mends a tint
                loss = error.square().mean((1, 2, 3)).sum() + PRIOR_WEIGHT * (flat - start).square().sum()
                (flat.grad,) = torch.autograd.grad(loss, flat)
            optimizer.step()
        return Latents(
            *(
                torch.cat([head, code.flatten(1)[:, head.shape[1] :]], 1)[:, : code[0].numel()].reshape(code.shape)
                for head, code in zip(flat.detach().split(self.lengths, 1), noise, strict=True)
            )
        )


def by_analogy(source: Tensor, target: Tensor, frames: Tensor) -> Tensor:
    """Change frames `(T, 3, H, W)` as `source` was changed into `target` (Hertzmann et al., 2001).

    Each pixel takes the change from the place in `source` whose surroundings look most like its own. So a background
    keeps its texture, and clothes move with their wearer, though the generator has never seen either.
    """
    size = source.shape[1:]
    places = torch.cartesian_prod(*(torch.arange(side).to(source) for side in size)) / REACH

    def patches(frame: Tensor, side: int) -> Tensor:
        return F.unfold(F.pad(frame, [side // 2] * 4, "replicate"), side).T

    def described(frame: Tensor) -> Tensor:
        return torch.cat([patches(frame - 0.5, PATCH) / (PATCH_TOLERANCE * PATCH * 3**0.5), places], 1)

    def changed(frame: Tensor) -> Tensor:
        nearest = torch.cat([torch.cdist(part, keys).argmin(1) for part in described(frame).split(PIXELS_AT_ONCE)])
        # Neighbours vote, or the subject would be speckled.
        votes = F.fold(changes[nearest].T, size, VOTE, padding=VOTE // 2)
        return frame + votes[:3] / votes[3:]

    keys, changes = described(source), patches(F.pad(target - source, (0, 0, 0, 0, 0, 1), value=1), VOTE)
    return torch.stack(list(map(changed, frames))).clamp(0, 1)
