"""What every generator and discriminator offers, and clips that depend only on a seed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from mutoscope.clips import ClipSpec, as_size
from mutoscope.devices import true_float32
from mutoscope.errors import UserError
from mutoscope.nets.network import Network
from mutoscope.seeds import derive_seed

type Size = int | tuple[int, int]
"""A frame's side, or its height and width."""
type WithLosses = tuple[Tensor, dict[str, Tensor]]


class Latents(NamedTuple):
    appearance: Tensor
    motion: Tensor


class VideoGenerator(Network):
    """Turns two standard normal codes into a clip. Subclasses define `latent_shapes` and `forward`."""

    def __init__(self, size: Size, frames: int) -> None:
        super().__init__()
        self.size, self.frames = size, frames
        self.clip_spec = ClipSpec(as_size(size), frames)
        """How its training clips were cut."""

    def latent_shapes(self, frames: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the shapes of one clip's appearance and motion codes, for a clip of at least `frames` frames."""
        raise NotImplementedError

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        """Return clips `(B, T, 3, H, W)` in [0, 1]."""
        raise NotImplementedError

    def pieces(self, appearance: Tensor, motion: Tensor) -> Iterator[Tensor]:
        """Yield the same clips, a few frames at a time. Override it to sample long clips in constant memory."""
        yield self(appearance, motion)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def random_latents(self, count: int) -> Latents:
        return Latents(*(torch.randn(count, *shape, device=self.device) for shape in self.latent_shapes(self.frames)))

    def sample(self, count: int) -> Tensor:
        """Return clips for training, from the global random generator."""
        return self.frames_at(self.random_latents(count), None)

    def frames_at(self, latents: Latents, times: Tensor | None) -> Tensor:
        """Return each clip's frames `(B, K)`, or with None a training clip. Override it to draw only those."""
        clips = self(*latents)[:, : self.frames].float()
        return clips if times is None else clips.take_along_dim(times[..., None, None, None], 1)

    def sample_with_losses(self, count: int, labels: Tensor | None, times: Tensor | None) -> WithLosses:
        """Return frames for a training step, of these classes if it has any, and any losses of its own."""
        return self.sample(count) if times is None else self.frames_at(self.random_latents(count), times), {}

    def with_label(self, label: str) -> Self:
        """Return a generator of that class alone, which shares this one's weights."""
        raise UserError("This generator takes no label. Train one with --model.condition label.")

    def with_first_frame(self, image: Tensor) -> Self:
        """Return a generator whose clips begin with an image `(3, H, W)`, and which shares this one's weights."""
        raise UserError("This generator takes no first frame. Train one with --model.condition first_frame.")


def seeded_latents(generator: VideoGenerator, ids: Sequence[int], seed: int, frames: int) -> Latents:
    """Return codes that depend only on the seed and each clip's id. A longer code extends a shorter one."""
    streams = [np.random.default_rng(derive_seed(seed, "latents", int(i))) for i in ids]
    codes = (
        np.stack([s.standard_normal(shape, np.float32) for s in streams]) for shape in generator.latent_shapes(frames)
    )
    return Latents(*(torch.from_numpy(code).to(generator.device) for code in codes))


@contextmanager
def _sampling(generator: VideoGenerator) -> Iterator[None]:
    was_training = generator.training
    try:
        with torch.no_grad(), true_float32(generator.device):
            generator.eval()
            yield
    finally:
        generator.train(was_training)


def stream(generator: VideoGenerator, latents: Latents, frames: int) -> Iterator[Tensor]:
    """Yield exactly `frames` frames of each clip, in pieces `(B, t, 3, H, W)`, in eval mode and full precision."""
    pieces, left = generator.pieces(*latents), frames
    while left > 0:
        with _sampling(generator):
            piece = next(pieces, None)
        if piece is None:
            raise UserError(f"{type(generator).__name__} makes {frames - left} frames, not {frames}. Ask for fewer.")
        yield piece[:, :left]
        left -= piece.shape[1]


def generate(generator: VideoGenerator, ids: Sequence[int], seed: int, frames: int | None = None) -> Tensor:
    """Return the clips with these ids, as `(B, T, 3, H, W)` in [0, 1]. The global random generator is left alone."""
    frames = frames or generator.frames
    return torch.cat(list(stream(generator, seeded_latents(generator, ids, seed, frames), frames)), 1)


class Discriminator(Network):
    """A body that the pretext tasks share, and a last part that tells real from generated."""

    mixes_samples = True
    """Whether a sample's logits may depend on the rest of its batch, as with BatchNorm."""

    def features(self, pixels: Tensor) -> Tensor:
        """Map frames `(B, 3, H, W)` to `(B, C, h, w)`, or clips `(B, T, 3, H, W)` to `(B, C, t, h, w)`."""
        raise NotImplementedError

    def judge(self, features: Tensor) -> Tensor:
        """Return logits `(B, ...)`, high for real."""
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> Tensor:
        return self.judge(self.features(pixels))
