import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from miniatures import encode
from pair_files import flying_chairs, left_and_right, texture
from PIL import Image
from tiny import assert_same, quiet_trainer, stored_weights

from mutoscope import GeometryPretrainModule, PairDataModule, load_flownet, read_video
from mutoscope.batches import Pairs
from mutoscope.cli.main import main
from mutoscope.media import read_flow
from mutoscope.modules.optimizers import learning_rate_schedule
from mutoscope.nets import FlowNetS

SHORT = ["--data.size=32", "--data.batch_size=2", "--data.score_pairs=3", "--trainer.max_steps=2"]
TINY = [*SHORT, "--model.width=2", "--trainer.accelerator=cpu"]


@pytest.fixture(scope="module")
def first_stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")
    main(["fit", "-c", "geometry/small", *TINY, f"--trainer.default_root_dir={folder}"])
    return folder


@pytest.mark.parametrize("size", [(1, 1), (37, 101), (64, 65)])
def test_any_size(size):
    network = FlowNetS(2, tasks=["flow", "disparity"])
    flow, disparity = (network(torch.rand(3, 2, 3, *size), task) for task in network.tasks)
    assert flow.shape == disparity.shape == (3, 2, *size)
    assert (disparity[:, 1] == 0).all()


@pytest.mark.parametrize(
    ("milestones", "cycle", "expected"),
    [([2, 4], None, {1: 1, 2: 0.1, 3: 0.1, 4: 0.01}), ([], 100, {0: 0.1, 4: 0.5, 50: 0.5, 100: 0})],
)
def test_schedules(milestones, cycle, expected):
    schedule = learning_rate_schedule(torch.optim.SGD([torch.zeros(1)], 1), milestones, cycle)
    assert {step: schedule.lr_lambdas[0](step) for step in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "losses", "scored"),
    [
        ("", "flow", "flow"),
        ("--model.task disparity --model.loss squared", "disparity", "disparity"),
        ("--model.task both", "flow disparity", "flow disparity"),
        ("--model.task disparity --model.init_from FIRST", "disparity distillation", "flow disparity"),
        ("--model.task disparity --model.init_from FIRST --model.distillation 0", "disparity", "flow disparity"),
        (
            "--model.task disparity --model.init_from FIRST --model.distillation_loss cross_entropy",
            "disparity distillation",
            "flow disparity",
        ),
    ],
)
def test_each_strategy(options, losses, scored, first_stage, cli):
    options = options.replace("FIRST", str(first_stage)).split()
    result = json.loads(cli("fit", "-c", "geometry/small", *TINY, *options, "--json").out)
    assert [name[5:] for name in result if name.startswith("loss/")] == losses.split()
    assert {name[4:-4] for name in result if name.endswith("_epe")} - {"mean"} == set(scored.split())
    if " " in scored:
        assert result["val/mean_epe"] == pytest.approx(
            (result["val/flow_epe"] + result["val/disparity_epe"]) / 2, rel=1e-4
        )
    assert len(list(Path("runs/001/samples").iterdir())) == len(losses.replace("distillation", "").split())
    validated = json.loads(cli("validate", "-c", "runs/001/config.yaml", "--json").out)
    assert validated["epe"] == pytest.approx(result["val/epe"], rel=1e-5)
    assert json.loads(cli("test", "-c", "runs/001/config.yaml", "--json").out)["epe"] != validated["epe"]


def test_a_second_stage_begins_with_the_first_ones_error(first_stage, cli):
    stage = ["-c", "geometry/small", *TINY, "--model.task=disparity", "--model.init_from", first_stage]
    assert cli("prepare", *stage).out.count("Rendered") == 2
    cli("fit", *stage)
    with Path("runs/001/metrics.csv").open() as file:
        opening, _ = csv.DictReader(file)
    earlier = json.loads((first_stage / "result.json").read_text())
    assert (opening["step"], float(opening["val/flow_epe"])) == ("0", pytest.approx(earlier["val/flow_epe"]))


def test_the_published_presets_in_reverse_order(cli):
    films, chairs = left_and_right(Path()), flying_chairs(Path())
    assert "sheet" in cli("prepare", "-c", "geometry/stereo", "--data.root", films).out
    cli("fit", "-c", "geometry/stereo", *TINY, "--data.root", films)
    cli("export", "runs/001", "--out", "export")
    data = ["--data.root", chairs, "--data.films", films]
    cli("fit", "-c", "geometry/chairs", *SHORT, "--trainer.devices=1", *data, "--model.init_from", "export")
    assert "flow_epe_if_still       4.000" in cli("test", "-c", "runs/002/config.yaml").out  # samples 3 and 5
    assert json.loads(Path("runs/002/test.json").read_text())["disparity_epe_if_still"] == pytest.approx(6, abs=0.5)


def test_equation_1_and_what_stays_frozen(first_stage):
    earlier = load_flownet(first_stage)
    module = GeometryPretrainModule("disparity", first_stage, distillation=0.5)
    assert_same(module.network.encoder.state_dict(), earlier.encoder.state_dict())
    totals, step = [], module.training_step
    module.training_step = lambda *arguments: totals.append(step(*arguments)) or totals[-1]
    trainer = quiet_trainer(max_steps=3, log_every_n_steps=1)
    trainer.fit(module, datamodule=PairDataModule(size=32, batch_size=2))
    logged = trainer.callback_metrics
    assert totals[-1].item() == pytest.approx(logged["loss/disparity"] + 0.5 * logged["loss/distillation"])
    assert logged["loss/distillation"] > 0
    assert_same(module.teacher.state_dict(), earlier.state_dict())


def test_a_second_stage_resumes_exactly_and_outlives_the_first(first_stage, cli):
    shutil.copytree(first_stage, "first")
    fit = ["fit", "-c", "geometry/small", *TINY, "--model.task=disparity", "--model.init_from=first"]
    fit += ["--model.one_cycle=false", "--model.milestones=[1,3]"]
    cli(*fit, "--trainer.max_steps=4", "--trainer.default_root_dir=whole")
    cli(*fit, "--trainer.default_root_dir=run")
    shutil.rmtree("first")
    cli(*fit, "--trainer.max_steps=4", "--trainer.default_root_dir=run")
    assert_same(stored_weights("run"), stored_weights("whole"))
    loaded = GeometryPretrainModule.load_from_checkpoint("run/checkpoints/last.ckpt", weights_only=True)
    assert_same(loaded.state_dict(), stored_weights("run"))


def test_it_learns_rendered_disparity():
    data, trainer = PairDataModule(size=32, motion=4, batch_size=16, score_pairs=64), quiet_trainer(max_steps=600)
    module = GeometryPretrainModule("disparity", width=8, stages=2, batch_norm=True, learning_rate=4e-3, one_cycle=True)
    trainer.fit(module, datamodule=data)
    (errors,) = trainer.test(module, datamodule=data, verbose=False)
    assert errors["test/disparity_epe"] < 0.85 * errors["test/disparity_epe_if_still"]


def test_it_learns_flow_along_both_axes():
    def shifted(count):
        first = torch.nn.functional.interpolate(torch.rand(count, 3, 4, 4), 16, mode="bicubic")
        shifts = torch.randint(-2, 3, (count, 2))
        second = torch.stack([image.roll(shift.tolist(), (2, 1)) for image, shift in zip(first, shifts, strict=True)])
        return Pairs(torch.stack([first, second], 1), shifts.float()[..., None, None].expand(-1, -1, 16, 16))

    module = GeometryPretrainModule(width=8, stages=2, batch_norm=True, learning_rate=4e-3, one_cycle=True)
    quiet_trainer(max_steps=400).fit(module, ({"flow": shifted(16)} for _ in range(400)))
    images, truth = shifted(64)
    assert ((module.eval()(images) - truth).abs().mean((0, 2, 3)) < 0.5 * truth.abs().mean()).all()


@pytest.fixture
def frames():
    frames = np.stack([np.roll(texture(36, 52), shift, 1) for shift in range(3)])
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(f"{number}.png")
    encode(Path("video.mkv"), frames)
    return torch.from_numpy(frames).movedim(-1, 1) / 255


def test_flow_of_images_and_of_a_video(frames, first_stage, cli):
    cli("flow", first_stage, "1.png", "2.png", "--out", "pair.flo")
    expected = load_flownet(first_stage)(frames[None, 1:])[0].detach().permute(1, 2, 0)
    np.testing.assert_allclose(read_flow("pair.flo"), expected, atol=1e-2)
    for out in ("flows", "flow.mp4"):
        cli("flow", first_stage, "video.mkv", "--out", out)
    np.testing.assert_allclose(read_flow("flows/000001.flo"), read_flow("pair.flo"), atol=1e-6)
    assert read_video("flow.mp4").shape == (2, 36, 52, 3)
    cli("flow", first_stage, "1.png", "2.png", "--out", "pair.png")
    assert Image.open("pair.png").size == (52, 36)


def test_disparity_is_positive_where_the_right_view_lies_to_the_left(frames, first_stage, cli, monkeypatch):
    monkeypatch.setattr(FlowNetS, "forward", lambda *_: torch.tensor([-2.0, 0]).view(1, 2, 1, 1))
    cli("flow", first_stage, "2.png", "0.png", "--disparity", "--out", "d.flo")
    assert read_flow("d.flo").tolist() == [[[2, 0]]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("flow RUN 0.png --out a.flo", "needs two images"),
        ("flow RUN 0.png gone.png --out a.flo", "gone.png"),
        ("flow RUN 0.png video.mkv --out a.mp4", "differ in length"),
        ("flow RUN video.mkv --out a.flo", "can hold one pair's flow"),
        ("flow RUN 0.png 1.png --out 1.png", "would be lost"),
        ("flow RUN 0.png 1.png --disparity --out a.png", "learned flow alone"),
        ("sample RUN --out a.gif", "holds a flow network"),
        ("fit -c geometry/small --model.init_from RUN", "has width 2, not 16"),
        ("fit -c geometry/stereo --model.width 2", "need --data.root"),
    ],
)
def test_mistakes_are_named(arguments, message, frames, first_stage, refused):
    assert message in refused(*arguments.replace("RUN", str(first_stage)).split())


@pytest.mark.gpu
def test_a_gpu_renders_and_scores_as_a_cpu_does(first_stage, cli):
    stage = ["--model.task=disparity", "--model.init_from", first_stage, "--trainer.devices=1"]
    cli("fit", "-c", "geometry/small", *TINY, *stage, "--trainer.accelerator=cuda")
    on_gpu, on_cpu = (
        json.loads(cli("test", "-c", "runs/001/config.yaml", "--json", f"--trainer.accelerator={device}").out)
        for device in ("cuda", "cpu")
    )
    assert on_gpu["epe"] == pytest.approx(on_cpu["epe"], rel=1e-3)
