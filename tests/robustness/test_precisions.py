from pathlib import Path

import pytest
import torch
from labelled_videos import class_folders
from lightning.pytorch.plugins import MixedPrecision
from tiny import assert_same, quiet_trainer, tiny_module

import mutoscope

PARTS = {
    "svgan": lambda: (tiny_module(width=1), mutoscope.ClipDataModule(size=32, batch_size=2)),
    "geometry": lambda: (
        mutoscope.GeometryPretrainModule(width=2, stages=2),
        mutoscope.PairDataModule(size=16, batch_size=2, score_pairs=2),
    ),
    "action": lambda: (
        mutoscope.ActionFinetuneModule(width=2, stages=2),
        mutoscope.LabelledDataModule(class_folders(Path("videos")), size=16, samples=2, batch_size=2),
    ),
}


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("name", PARTS)
def test_mixed_precision_learns_and_resumes_exactly(name, precision):
    def fit(steps, module, data, checkpoint=None):
        # On the CPU, the Trainer's own flag would put bfloat16 in place of float16.
        scaler = torch.GradScaler("cpu", init_scale=4, growth_interval=2) if precision == "16-mixed" else None
        options = {"accumulate_grad_batches": 2, "limit_val_batches": 1} if module.automatic_optimization else {}
        trainer = quiet_trainer(max_steps=steps, plugins=MixedPrecision(precision, "cpu", scaler), **options)
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint)
        trainer.save_checkpoint(f"{steps}.ckpt")
        return {name: weight.detach().clone() for name, weight in module.named_parameters()}

    def parts():
        torch.manual_seed(0)
        return PARTS[name]()

    stopped, whole = fit(1, *(first := parts())), fit(2, *parts())
    assert_same(fit(2, *first, "1.ckpt"), whole)
    assert any((whole[key] != stopped[key]).any() for key in whole)
