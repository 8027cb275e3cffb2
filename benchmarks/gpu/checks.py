"""What `make gpu-check` checks. Each runs in a new process, in the speed study's folder, and says what it found."""

import gc
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from lightning import Callback
from torch import Tensor
from torch._inductor import config as inductor

from benchmarks import fvd
from benchmarks.speed.timing import share_device
from benchmarks.speed.workloads import DEVICE, command
from mutoscope import classify_videos
from mutoscope.storage.run_folder import RunFolder
from mutoscope.training.experiment import Experiment
from mutoscope.training.fit import fit

STEPS = 6  # by which a CUDA graph has been recorded and replayed
EAGER = {"trainer.precision": "32-true", "model.compile": "false", "model.cuda_graph": "false"}
VARIANTS = {
    "bfloat16": EAGER | {"trainer.precision": "bf16-mixed"},
    "graphed": EAGER | {"model.cuda_graph": "true"},
    "compiled": {"model.compile": "true"},  # with the default precision and graphs, as in a long run
}
# Adam gives rounding errors in the smallest gradients a full step.
MOST_LOSS_ERROR, LEAST_COSINE = 0.03, 0.9
MOST_SCORE_ERROR = 0.02


class Result(NamedTuple):
    passed: bool
    found: str


class LastStep(Callback):
    """Records the losses of a run's last step, and what it did to each optimizer's weights."""

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx) -> None:
        self.before = self._weights(trainer)

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx) -> None:
        self.changes = [after - before for after, before in zip(self._weights(trainer), self.before, strict=True)]
        self.losses = torch.tensor([v for name, v in sorted(trainer.callback_metrics.items()) if "loss/" in name])

    @staticmethod
    def _weights(trainer) -> list[Tensor]:
        return [
            torch.cat([weight.detach().flatten() for group in optimizer.param_groups for weight in group["params"]])
            for optimizer in trainer.optimizers
        ]

    def against(self, reference: LastStep) -> Result:
        error = float(((self.losses - reference.losses).abs() / reference.losses.abs().clamp(min=0.1)).max())
        pairs = [(a.double(), b.double()) for a, b in zip(self.changes, reference.changes, strict=True)]
        # The cosine, which also falls if the lengths differ.
        cosine = float(torch.stack([a @ b / torch.maximum(a @ a, b @ b) for a, b in pairs]).min())
        return Result(error <= MOST_LOSS_ERROR and cosine >= LEAST_COSINE, f"losses {error:.2%}, update {cosine:.3f}")


def last_step(preset: str, options: dict[str, object]) -> LastStep:
    """Run `fit` for a few steps."""
    gc.collect()
    torch.cuda.empty_cache()  # other checks need the memory of the last run
    data = {"data": "PairDataModule"} if preset.startswith("geometry") else {"data.root": "videos"}
    brief = {"trainer.max_steps": STEPS, "trainer.log_every_n_steps": 1, "trainer.accelerator": DEVICE}
    options = data | brief | {"trainer.default_root_dir": tempfile.mkdtemp(dir=".")} | options
    experiment = Experiment("fit", ["-c", preset, *(f"--{name}={value}" for name, value in options.items())])
    experiment.config_init.trainer.callbacks = [step := LastStep()]
    fit(experiment)
    return step


def against_eager(preset: str, variants: list[str], **options: object) -> Result:
    # With short steps, the runs don't drift apart before the last. SGD's are shorter than Adam's.
    options |= {"trainer.limit_val_batches": 0, "model.learning_rate": 1e-3 if preset.startswith("action") else 1e-5}
    reference, results = last_step(preset, options | EAGER), {}
    with inductor.patch(fallback_random=True):  # compiled code then draws eager's random numbers
        for variant in variants:
            results[variant] = last_step(preset, options | VARIANTS[variant]).against(reference)
    found = "; ".join(f"{variant}: {result.found}" for variant, result in results.items())
    return Result(all(result.passed for result in results.values()), found)


def resumes(preset: str, **options: object) -> Result:
    """Fit and score with default settings. Then take the last step again, from the checkpoint before it."""
    run = RunFolder(Path(tempfile.mkdtemp(dir=".")))
    options |= {"trainer.default_root_dir": run.path, "save_every": STEPS - 1}
    if preset.startswith("svgan"):
        options |= (
            {"data.score_clips": 16} if "MUTOSCOPE_I3D_WEIGHTS" in os.environ else {"trainer.limit_val_batches": 0}
        )
    whole = last_step(preset, options)
    run.previous.replace(run.last)
    run.best.unlink()
    return last_step(preset, options).against(whole)


def recognises() -> Result:
    run = tempfile.mkdtemp(dir=".")
    command("probe", "few", "--encoder=motion", "--device", DEVICE, "--out", run)
    ours, on_cpu = (classify_videos(run, "few", device=device).scores for device in (DEVICE, "cpu"))
    return Result((error := float(np.abs(ours - on_cpu).max())) <= MOST_SCORE_ERROR, f"scores within {error:.1e}")


def known_answers() -> Result:
    error = fvd.worst_answer(None, DEVICE)
    return Result(error < fvd.MOST_ERROR, f"off by {error:.5%} at most")


if __name__ == "__main__":
    name, *arguments = json.loads(sys.argv[1])
    share_device()
    Path(sys.argv[-1]).write_text(json.dumps(globals()[name](*arguments)))
