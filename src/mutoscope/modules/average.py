"""A running average of the generator's weights, which draws steadier clips than the generator itself."""

from copy import deepcopy

import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from mutoscope.nets.generator import VideoGenerator, seeded_latents

CALIBRATION_BATCHES, CALIBRATION_CLIPS = 4, 16


class AveragedGenerator(nn.Module):
    def __init__(self, generator: VideoGenerator, decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.generator = deepcopy(generator).requires_grad_(False)
        for layer in self.generator.modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.momentum = None  # a plain mean over the calibration batches

    def update(self, live: VideoGenerator, step: int) -> None:
        # The decay grows with the run, so that the untrained weights are soon forgotten.
        decay = min(self.decay, step / (9 + step))
        get_ema_multi_avg_fn(decay)(list(self.generator.parameters()), list(live.parameters()), None)

    @torch.no_grad()
    def calibrated(self, live: VideoGenerator) -> VideoGenerator:
        """The average, with BatchNorm statistics of its own: those of the live weights don't fit it."""
        for ours, theirs in zip(self.generator.buffers(), live.buffers(), strict=True):
            ours.copy_(theirs)
        for layer in self.generator.train().modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.reset_running_stats()
        with torch.autocast(live.device.type, enabled=False):
            for seed in range(CALIBRATION_BATCHES):
                self.generator(*seeded_latents(live, range(CALIBRATION_CLIPS), seed, live.frames))
        return self.generator
