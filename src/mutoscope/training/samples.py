"""GIFs of the same latents beside real clips, as training goes on."""

from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from torch import Tensor

from mutoscope.media import write_video
from mutoscope.modules.gan import VideoGAN
from mutoscope.modules.schedule import is_due
from mutoscope.nets import generate
from mutoscope.viz.sheets import FPS, side_by_side

CLIPS = 16


class SampleGifs(Callback):
    def __init__(self, folder: Path, every: int) -> None:
        self.folder, self.every = folder, every
        self.real: list[Tensor] = []

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Tensor, batch_idx: int) -> None:
        assert isinstance(pl_module, VideoGAN)
        if len(self.real) < CLIPS:
            self.real += batch[: CLIPS - len(self.real)].cpu()
        if trainer.is_global_zero and is_due(trainer, self.every):
            fake = generate(pl_module.sampler(), range(CLIPS), pl_module.seed)
            sheet = side_by_side({"real": self.real, f"generated, step {trainer.global_step}": list(fake)})
            write_video(self.folder / f"step-{trainer.global_step:07}.gif", sheet, FPS)
