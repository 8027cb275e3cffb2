"""Learning an encoder from unlabelled videos."""

from collections import deque
from dataclasses import asdict, replace
from typing import Any

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.lr_scheduler import LambdaLR

from mutoscope.batches import to_uint8
from mutoscope.errors import require_at_least
from mutoscope.modules.base import EncoderModule, Pictures
from mutoscope.nets.descriptors import DESCRIPTORS, POSITION
from mutoscope.nets.motion import MotionEncoder
from mutoscope.viz.sheets import grid

CLIPS_KEPT, ROWS_SHOWN, NEIGHBOURS_SHOWN = 256, 6, 4


class MotionPretrainModule(EncoderModule):
    """Learns which local motions and shapes are usual in some videos: their principal axes, and then a mixture.

    Both are running means of what each batch gives, as in stepwise EM (Liang and Klein, 2009). A running mean is SGD on
    a squared error, so they are this module's weights, and DDP and gradient accumulation treat them as any others.

    Args:
        dimensions: Those that are kept of each descriptor.
        words: Gaussians in each of the five codebooks.
        points: Descriptors of each kind for every three frames.
        whitening_steps: Steps that learn the axes, before those that learn the mixture.
    """

    encoder: MotionEncoder

    def __init__(self, dimensions: int = 48, words: int = 48, points: int = 128, whitening_steps: int = 25) -> None:
        super().__init__()
        require_at_least(1, whitening_steps=whitening_steps)
        self.save_hyperparameters()
        self.encoder, self.whitening_steps = MotionEncoder(dimensions, words, points), whitening_steps
        self.scatters = nn.ParameterList(torch.zeros(kind.width + 1, kind.width + 1) for kind in DESCRIPTORS)
        self.moments = nn.ParameterList(book.moments.clone() for book in self.encoder.codebooks)
        self._recent: deque[tuple[Tensor, Tensor]] = deque(maxlen=CLIPS_KEPT)

    def training_step(self, clips: Tensor, batch_idx: int) -> Tensor:
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            described, books = self.encoder.describe(clips), self.encoder.codebooks
            rows = [F.pad(x[..., :-POSITION].flatten(0, 1), (1, 0), value=1.0) for x in described]
            moments, likelihoods = zip(
                *(book.expectation(x) for book, x in zip(books, described, strict=True)), strict=True
            )
            targets = [x.T @ x / len(x) for x in rows] + [of_clips.mean(0) for of_clips in moments]
            vectors = torch.cat([book.fisher_vectors(own) for book, own in zip(books, moments, strict=True)], 1)
            self._recent += zip(
                to_uint8(clips[..., ::2, ::2]).cpu(), self.encoder.embeddings(vectors, 0 * vectors).cpu(), strict=True
            )
        self.log_means({"loss/negative_log_likelihood": -torch.stack(likelihoods).mean()})
        means = zip([*self.scatters, *self.moments], targets, strict=True)
        return torch.stack([F.mse_loss(mean, target, reduction="sum") for mean, target in means]).sum() / 2

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        with torch.no_grad():
            for book, scatter, moments in zip(self.encoder.codebooks, self.scatters, self.moments, strict=True):
                book.moments.copy_(moments)
                if self.step <= self.whitening_steps:
                    book.whiten(scatter)
                    self._recent.clear()  # their embeddings are along other axes

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.SGD(
            [{"params": self.scatters.parameters()}, {"params": self.moments.parameters()}], 1.0
        )
        start = self.whitening_steps
        rates = [
            lambda step: 1 / (step + 1) if step < start else 0.0,
            lambda step: 0.0 if step < start else (1 + (step - start) / 4) ** -0.7 / 2,
        ]
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": LambdaLR(optimizer, rates), "interval": "step"}}

    def stored(self) -> dict[str, Any]:
        """A video is embedded as clips that share a frame, so that each motion counts once."""
        spec = self.data.clip_spec or self.encoder.clip_spec
        return {"clip_spec": asdict(replace(spec, every=spec.span - 1))}

    def pictures(self, batch: Any) -> Pictures:
        """A row for each of a few recent clips: the clip, and then its nearest neighbours among the others."""
        distinct = {clip.numpy().tobytes(): (clip, embedding) for clip, embedding in self._recent}
        if len(distinct) <= max(ROWS_SHOWN, NEIGHBOURS_SHOWN):
            return {}
        clips, embeddings = (torch.stack(parts) for parts in zip(*distinct.values(), strict=True))
        nearest = (embeddings[-ROWS_SHOWN:] @ embeddings.T).topk(NEIGHBOURS_SHOWN + 1).indices.flatten()
        moments = clips[nearest].transpose(0, 1).movedim(2, -1).numpy().repeat(2, 2).repeat(2, 3)
        return {"neighbours": (grid(frames, ROWS_SHOWN, NEIGHBOURS_SHOWN + 1) for frames in moments)}
