import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import toy_gan
from small_features import WIDTH, SmallFeatures, use_small_features
from torch.utils.data import DataLoader, TensorDataset
from toy_gan import ToyGAN, toy_data, toy_trainer

from mutoscope.errors import UserError
from mutoscope.metrics import FeatureNetwork, FrechetVideoDistance, VideoInceptionScore
from mutoscope.modules.scoring import GenerationScoring
from mutoscope.nets.gan import generate
from mutoscope.seeds import derive_seed

EVERY_TWO_STEPS = {"max_steps": 4, "val_check_interval": 2, "check_val_every_n_epoch": None}


def test_it_logs_what_the_metrics_give_on_rounded_clips(monkeypatch):
    module, scoring, gan = use_small_features(monkeypatch), GenerationScoring(), ToyGAN()
    real = torch.rand(10, 4, 3, 8, 8)
    (logged,) = toy_trainer(scoring).validate(gan, DataLoader(real, 4), verbose=False)

    fake = generate(gan.generator, range(10), derive_seed(5, "score", "val"))
    distance, inception = (
        metric(network=module, width=WIDTH) for metric in (FrechetVideoDistance, VideoInceptionScore)
    )
    distance.update((real * 255).round() / 255, real=True)
    distance.update((fake * 255).round() / 255, real=False)
    inception.update((fake * 255).round() / 255)
    expected = {"val/fvd": float(distance.compute()), "val/is": float(inception.compute())}
    for key, kind in toy_gan.STORING.items():
        metric = kind(network=module, width=WIDTH)
        metric.update((real * 255).round() / 255, real=True)
        metric.update((fake * 255).round() / 255, real=False)
        expected[f"val/{key}"] = float(metric.compute())
    assert logged == pytest.approx(expected)
    assert json.loads(json.dumps(scoring.result)) == scoring.result
    assert (scoring.result["real_clips"], scoring.result["real_videos"]) == (10, None)


def test_the_test_has_its_own_latents_and_another_network_gives_no_fvd():
    scoring, loader = (
        GenerationScoring(network=SmallFeatures()),
        DataLoader(TensorDataset(torch.rand(6, 4, 3, 8, 8)), 4),
    )
    (first,), (again,) = (toy_trainer(scoring).validate(ToyGAN(), loader, verbose=False) for _ in range(2))
    (tested,) = toy_trainer(scoring).test(ToyGAN(), loader, verbose=False)
    assert first == again
    assert tested["test/fd"] != pytest.approx(first["val/fd"])
    assert "fvd" not in str(scoring.result).lower()


def test_scoring_changes_nothing_that_is_learned_and_real_clips_pass_once(monkeypatch):
    module, scoring = use_small_features(monkeypatch), GenerationScoring()

    def learned(*callbacks, **options):
        torch.manual_seed(0)
        toy_trainer(*callbacks, **EVERY_TWO_STEPS, **options).fit(gan := ToyGAN(), toy_data())
        return gan.state_dict(), torch.get_rng_state()

    torch.testing.assert_close(learned(scoring), learned(limit_val_batches=0), rtol=0, atol=0)
    assert module.seen == 13 + 2 * 13
    stated = {key: scoring.result[key] for key in ("fake_clips", "real_videos", "real_strides", "frames", "seed")}
    assert stated == {"fake_clips": 13, "real_videos": 13, "real_strides": [2], "frames": 4, "seed": 5}


@pytest.mark.parametrize(("limit", "lines"), [(1.0, 1), (0, 0)])
def test_without_weights_fit_goes_on_unscored(limit, lines, capsys):
    trainer = toy_trainer(GenerationScoring(), limit_val_batches=limit, **EVERY_TWO_STEPS)
    trainer.fit(ToyGAN(), toy_data())
    assert (trainer.global_step, trainer.enable_validation) == (4, False)
    assert capsys.readouterr().err.count("MUTOSCOPE_I3D_WEIGHTS") == lines


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("validate", {}, "MUTOSCOPE_I3D_WEIGHTS"),
        ("test", {}, "MUTOSCOPE_I3D_WEIGHTS"),
        ("fit", {"weights": "lost.pt"}, "lost.pt"),
        ("fit", {"network": FeatureNetwork(SmallFeatures(), min_frames=9)}, "9 frames or more, not 4"),
    ],
)
def test_what_stops_a_run_stops_it_at_once(command, options, message):
    trainer = toy_trainer(GenerationScoring(**options), **EVERY_TWO_STEPS)
    with pytest.raises(UserError, match=message):
        getattr(trainer, command)(ToyGAN(), datamodule=toy_data())
    assert trainer.global_step == 0


def test_rounding_does_not_hide_a_wrong_range():
    loader = DataLoader(torch.rand(4, 4, 3, 8, 8) * 2 - 1, 4)
    with pytest.raises(UserError, match=r"\[0, 1\]"):
        toy_trainer(GenerationScoring(network=SmallFeatures())).validate(ToyGAN(), loader)


def test_two_ranks_give_the_scores_of_one():
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    environment = os.environ | loopback | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    ran = subprocess.run(
        [sys.executable, toy_gan.__file__], env=environment, capture_output=True, text=True, timeout=180
    )
    assert ran.returncode == 0, ran.stderr
    result, alone = json.loads(ran.stdout.splitlines()[-1])
    _, expected_result, expected_alone = toy_gan.scores(ranks=1)
    assert result == {key: pytest.approx(value) for key, value in expected_result.items()}
    assert alone == pytest.approx(expected_alone, rel=1e-9)


@pytest.mark.gpu
def test_mixed_precision_on_a_gpu_gives_the_score_of_a_cpu():
    def scored(**options):
        trainer = toy_trainer(GenerationScoring(network=SmallFeatures()), devices=1, **options)
        return trainer.validate(ToyGAN(), toy_data(), verbose=False)[0]

    assert scored(accelerator="cuda", precision="bf16-mixed") == pytest.approx(scored(), rel=1e-3)
