"""bfloat16 by default where the processor has it, and what must not change with that."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from labelled_videos import FIT, PEOPLE, PROBE, class_folders
from tiny import TINY, assert_same, stored_weights

from mutoscope import classify_timelines, classify_videos, embed_videos
from mutoscope.devices import has_bfloat16

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("videos"), PEOPLE[:3])


@pytest.mark.parametrize(("held_to", "has"), [("AVX2", False), ("avx512_core", False), ("AVX512_CORE_BF16", True)])
def test_a_processor_can_stand_in_for_an_older_one(held_to, has, bfloat16, monkeypatch):
    bfloat16(True)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", held_to)
    assert has_bfloat16(CPU) == has


@pytest.mark.parametrize(("has", "precision"), [(True, "bf16-mixed"), (False, "32-true")])
def test_a_run_keeps_its_precision_on_another_processor(has, precision, bfloat16, cli):
    fit = ["fit", "-c", "svgan/quick", *TINY, "--trainer.limit_val_batches=0"]
    bfloat16(has)
    cli(*fit, "--trainer.default_root_dir=whole")
    cli(*fit, "--trainer.max_steps=1")
    bfloat16(not has)
    cli(*fit)
    assert json.loads(Path("run/result.json").read_text())["precision"] == precision
    assert_same(stored_weights("run"), stored_weights("whole"))


@pytest.mark.parametrize("command", [PROBE, FIT], ids=["probe", "tuned"])
def test_bfloat16_moves_results_a_little_and_shares_no_cached_features(command, bfloat16, cli, videos):
    def results(has):
        bfloat16(has)
        return embed_videos("runs/001", videos).features, classify_videos("runs/001", videos).scores

    bfloat16(True)
    cli(*command, f"--data.root={videos}")
    assert classify_timelines("runs/001", videos / "red/anna_1.mkv").segments
    for rounded, exact in zip(quick := results(True), results(False), strict=True):
        assert 0 < np.abs(rounded - exact).max() < 0.02
    assert quick[1].sum(1) == pytest.approx(1, abs=1e-5)


def test_a_network_that_was_trained_in_float32_is_used_in_it(bfloat16, cli, videos):
    bfloat16(True)
    cli(*FIT, f"--data.root={videos}", "--trainer.precision=32")
    cli("export", "runs/001", "--out=export")
    scores = classify_videos("export", videos).scores
    bfloat16(False)
    assert (scores == classify_videos("export", videos).scores).all()
