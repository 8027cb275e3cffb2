"""geometry/quick's network: its flow, its training, and its runs in every other command."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from labelled_videos import class_folders
from PIL import Image
from tiny import assert_same, quiet_trainer, stored_weights
from torch.nn import functional as F

from mutoscope import GeometryPretrainModule, PairDataModule, load_encoder, load_flownet
from mutoscope.cli.main import main
from mutoscope.media import read_flow
from mutoscope.nets import FlowNetS, PyramidFlow, PyramidFlowEncoder
from mutoscope.nets.pyramid_flow import range_map

SHORT = ["--data.size=24", "--data.batch_size=2", "--data.score_pairs=2", "--trainer.max_steps=2"]
QUICK = ["fit", "-c", "geometry/quick", *SHORT, "--trainer.accelerator=cpu"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")
    main([*QUICK, "--model.width=4", f"--trainer.default_root_dir={folder}"])
    return folder


def shifted_pair(x, y):
    image = sum(F.interpolate(torch.rand(1, 3, side, side), 128, mode="bicubic") for side in (8, 16, 48)) / 3
    return torch.stack([image, image.roll((y, x), (2, 3))], 1)[..., 16:-16, 16:-16].clamp(0, 1)


@pytest.mark.parametrize("stride", [2, 4])
@pytest.mark.parametrize(("task", "shift"), [("flow", (0, 0)), ("flow", (11, -6)), ("disparity", (-9, 0))])
@torch.no_grad()
def test_known_shifts_are_found_even_before_training(task, shift, stride):
    flow = PyramidFlow(stride=stride)(shifted_pair(*shift), task)
    assert flow.flatten(2).median(2).values[0].tolist() == pytest.approx(shift, abs=0.2)


@pytest.mark.parametrize("size", [(1, 1), (7, 9), (33, 70)])
def test_any_size(size):
    module, pairs = GeometryPretrainModule(network="pyramid", width=2), torch.rand(2, 2, 3, *size)
    disparity = module(pairs, "disparity")
    assert disparity.shape == (2, 2, *size)
    assert (disparity[:, 1] == 0).all()
    assert module.losses({"flow": (pairs, disparity.detach())})["flow"].isfinite()
    assert PyramidFlowEncoder(2)(pairs).isfinite().all()


def test_the_range_map_is_the_adjoint_of_sampling():
    flow, ones = 3 * torch.randn(2, 2, 5, 7), torch.ones(2, 1, 5, 7, requires_grad=True)
    x, y = (flow[:, 0] + torch.arange(0.5, 7)) / 7, (flow[:, 1] + torch.arange(0.5, 5)[:, None]) / 5
    F.grid_sample(ones, 2 * torch.stack([x, y], -1) - 1, align_corners=False).sum().backward()
    torch.testing.assert_close(range_map(flow), ones.grad)
    assert range_map(flow * torch.nan).isfinite().all()


def test_autocast_leaves_the_flow_as_it_is():
    network, pairs = PyramidFlow(4), shifted_pair(3, 1)
    with torch.autocast("cpu"):
        mixed = network(pairs)
    assert_same(mixed, network(pairs))


def test_a_few_steps_lower_the_loss():
    module = GeometryPretrainModule(network="pyramid", width=8, loss="robust", learning_rate=6e-3, one_cycle=True)
    data = PairDataModule(size=32, motion=6, batch_size=32)
    held_out = data.on_after_batch_transfer(next(iter(data.val_dataloader())))
    before = module.losses(held_out)["flow"].item()
    quiet_trainer(max_steps=40).fit(module, datamodule=PairDataModule(size=32, motion=6, batch_size=4))
    assert module.losses(held_out)["flow"].item() < 0.95 * before


def test_a_second_stage_distils_and_resumes_exactly(run, cli):
    fit = [*QUICK, "--model.task=disparity", "--model.init_from", run, "--model.one_cycle=false", "--json"]
    result = json.loads(cli(*fit, "--trainer.max_steps=4", "--trainer.default_root_dir=whole").out)
    assert result["loss/distillation"] > 0
    assert {"val/flow_epe", "val/disparity_epe"} <= result.keys()
    cli(*fit, "--trainer.default_root_dir=parts")
    cli(*fit, "--trainer.max_steps=4", "--trainer.default_root_dir=parts")
    assert_same(stored_weights("parts"), stored_weights("whole"))
    loaded = GeometryPretrainModule.load_from_checkpoint("parts/checkpoints/last.ckpt")
    assert_same(loaded.teacher.state_dict(), load_flownet(run).state_dict())


def test_a_later_stage_has_the_network_of_the_earlier(run, cli):
    assert isinstance(GeometryPretrainModule("disparity", run).network, PyramidFlow)
    cli("fit", "-c", "geometry/small", *SHORT, "--model.width=2", "--trainer.default_root_dir=small")
    assert isinstance(GeometryPretrainModule("disparity", "small", network="pyramid").network, FlowNetS)


def test_plus_changes_nothing(run, cli):
    cli(*QUICK, "-c", "plus", "--model.width=4", "--trainer.default_root_dir=plus")
    assert_same(stored_weights("plus"), stored_weights(run))


@pytest.mark.parametrize("option", ["stages=2", "batch_norm=true", "pyramid=false"])
def test_options_of_flownet_are_refused(option, run, refused):
    for start in ([], ["--model.init_from", run]):
        message = refused(*QUICK, f"--model.{option}", *start)
        assert f"--model.{option.partition('=')[0]}" in message
        assert "geometry/small" in message


def test_an_export_gives_disparity_with_no_second_stage(run, cli):
    for name, view in zip("lr", shifted_pair(-5, 0)[0], strict=True):
        Image.fromarray((255 * view).byte().movedim(0, -1).numpy()).save(f"{name}.png")
    cli("export", run, "--out=export")
    cli("flow", "export", "l.png", "r.png", "--disparity", "--out=d.flo")
    assert np.median(read_flow("d.flo"), (0, 1)).tolist() == pytest.approx([5, 0], abs=0.2)


def test_the_encoder_tells_left_from_right_whatever_the_camera_does():
    def moving_square(speed, pan):
        pair = shifted_pair(pan, 0)
        pair[:, 0, :, 32:64, 32:64] = pair[:, 1, :, 32:64, 32 + speed + pan : 64 + speed + pan] = square
        return pair

    encoder, square = PyramidFlowEncoder(4), shifted_pair(0, 0)[:, 0, :, :32, :32]
    pairs = torch.cat([moving_square(3, 0), moving_square(3, -6), moving_square(-3, 0)])
    right, panned, left = F.normalize(encoder.pooled(pairs))
    assert right @ panned > right @ left


def test_a_run_is_an_encoder(run, cli):
    assert_same(load_encoder(run).body.state_dict(), load_flownet(run).state_dict())
    videos = class_folders(Path("videos"))
    data = [f"--model.init_from={run}", f"--data.root={videos}", "--data.size=24", "--data.samples=2"]
    cli("test", "-c", "scene/folder", *data, "--trainer.default_root_dir=probe")
    short = ["--trainer.max_steps=3", "--data.batch_size=4", "--trainer.default_root_dir=tuned"]
    cli("fit", "-c", "action/quick", *data, *short)
    tuned = load_encoder("tuned")
    assert_same(tuned.body.state_dict(), load_flownet(run).state_dict())
    assert tuned.adapter.weight.any()
    video = next(Path("videos").glob("*/*"))
    cli("embed", run, video, "--out=embedded.npz")
    cli("explain", "probe", video, "--out=why.png")
    assert Path("why.png").exists()
