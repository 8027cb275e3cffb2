"""The least that `GenerationScoring` works on. Run as a script, it scores on two ranks and prints the scores."""

import json

import torch
from lightning import Trainer
from small_features import WIDTH, SmallFeatures
from torch import nn

from mutoscope import ClipDataModule, metrics
from mutoscope.metrics import FrechetVideoDistance, VideoInceptionScore
from mutoscope.modules.base import TaskModule
from mutoscope.modules.scoring import GenerationScoring
from mutoscope.nets.gan import VideoGenerator
from mutoscope.training.processes import leave_process_group

STORING = {
    "kvd": metrics.KernelVideoDistance,
    "precision": metrics.VideoPrecision,
    "recall": metrics.VideoRecall,
    "density": metrics.VideoDensity,
    "coverage": metrics.VideoCoverage,
}


class Colours(VideoGenerator):
    """Each frame is one colour."""

    def __init__(self):
        super().__init__(size=8, frames=4)
        self.shift = nn.Parameter(torch.zeros(3))

    def latent_shapes(self, frames):
        return (1, 3), (frames, 3)

    def forward(self, appearance, motion):
        return (appearance + motion + self.shift).sigmoid()[..., None, None].expand(-1, -1, -1, 8, 8)


class ToyGAN(TaskModule):
    def __init__(self):
        super().__init__()
        self.generator, self.seed = Colours(), 5

    def exported(self):
        return self.generator

    def training_step(self, clips, batch_idx):
        return (self.generator.sample(len(clips)) - clips).square().mean()

    def validation_step(self, batch, batch_idx):
        pass

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1)


def toy_trainer(*callbacks, **options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(callbacks=list(callbacks), enable_model_summary=False, **{"accelerator": "cpu"} | quiet | options)


def toy_data():
    """On two ranks, the last of these 13 clips is alone in its batch, and the other rank's batch is empty."""
    return ClipDataModule(size=8, frames=4, batch_size=3, score_clips=13, seed=1)


def scores(ranks):
    scoring = GenerationScoring(network=SmallFeatures())
    trainer = toy_trainer(scoring, devices=ranks, strategy="ddp" if ranks > 1 else "auto")
    trainer.validate(ToyGAN(), toy_data(), verbose=False)

    real, fake = torch.rand(2, 7, 4, 3, 2, 2, generator=torch.Generator().manual_seed(0))
    distance, inception = (
        metric(network=SmallFeatures(), width=WIDTH) for metric in (FrechetVideoDistance, VideoInceptionScore)
    )
    distance.update(real[trainer.global_rank :: ranks], real=True)
    distance.update(fake[trainer.global_rank :: ranks], real=False)
    inception.update(fake[trainer.global_rank :: ranks])
    others = [kind(network=SmallFeatures(), width=WIDTH) for kind in STORING.values()]
    for metric in others:
        metric.update(
            real[trainer.global_rank :: ranks], real=True, videos=[0, 0, 1, 1, 2, 3, 4][trainer.global_rank :: ranks]
        )
        if trainer.is_global_zero:  # the other rank gets none
            metric.update(fake, real=False)
    videos = torch.randint(256, (5, 4, 3, 8, 8), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    copied = metrics.CopiedShare(videos[:2])
    copied.update(videos[trainer.global_rank :: ranks])
    values = [float(metric.compute()) for metric in (distance, inception, *others, copied)]
    return trainer.is_global_zero, scoring.result, values


if __name__ == "__main__":
    first, *found = scores(ranks=2)
    leave_process_group()
    if first:
        print(json.dumps(found))
