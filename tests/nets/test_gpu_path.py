"""What the GPU's path needs, held without a GPU: on torch's meta device, which has shapes and no values."""

import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
import torch
from labelled_videos import class_folders
from tiny import quiet_trainer, tiny_module
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mutoscope import (
    ActionFinetuneModule,
    ClipDataModule,
    GeometryPretrainModule,
    LabelledDataModule,
    PairDataModule,
    SVGANModule,
    nets,
)
from mutoscope.batches import Pairs
from mutoscope.data.pairs.rendering import Scenes, random_scenes, render
from mutoscope.modules.cuda_graph import EAGER_STEPS, GraphedStep
from mutoscope.modules.optimizers import Soap
from mutoscope.transforms.pairs import random_exposure, random_views


class NoFloat64(TorchDispatchMode):
    """Apple's MPS has none."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        assert not any(t.is_meta and t.dtype == torch.float64 for t in tree_leaves(result) if torch.is_tensor(t)), (
            function
        )
        return result


def on_device(*shape):
    return torch.empty(shape, device="meta")


def gan(backbone, *labels, **options):
    module = tiny_module(backbone, **options).to("meta")
    module.minimize = lambda network, loss: loss.backward()
    return module, lambda: module.training_step.__wrapped__(module, on_device(2, 16, 3, 32, 32), *labels)


def geometry(network=None, **options):
    start = (network or nets.FlowNetS(2, 2, True, ["flow", "disparity"])).recipe()
    module = GeometryPretrainModule("disparity", start, **options).to("meta")
    batch = {"disparity": Pairs(on_device(2, 2, 3, 20, 28), on_device(2, 2, 20, 28))}
    return module, lambda: sum(module.losses(batch).values()).backward()


def action(encoder):
    module = ActionFinetuneModule(encoder().recipe(), classes=["a", "b"]).to("meta")
    return module, lambda: module.loss(on_device(2, 2, 3, 32, 32), on_device(2).long()).loss.backward()


STEPS = {
    "mocogan": lambda: gan("mocogan", diff_augment=True, segment_crop=True),
    "g3an": lambda: gan("g3an", image_task="rotation", video_task="segments"),
    "layered": lambda: gan(
        "layered", on_device(2).long(), sparse_frames=[0, 1, 3, 7], condition="label", classes=["a"]
    ),
    "distillation": geometry,
    "literal distillation": lambda: geometry(loss="squared", distillation_loss="cross_entropy"),
    "pyramid": lambda: geometry(nets.PyramidFlow(2, ["flow", "disparity"]), loss="robust"),
    "pyramid encoder": lambda: action(lambda: nets.PyramidFlowEncoder(2)),
    "fine-tuning": lambda: action(lambda: nets.GeometryEncoder(2, 2)),
    "resnet18": lambda: action(nets.ResNet18Encoder),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_reads_nothing_back_needs_no_float64_and_compiles_without_a_break(name, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # the meta device has none
    module, step = STEPS[name]()
    with NoFloat64():
        step()  # reading a value would raise
    torch.compiler.reset()
    for owner, method in module.compilable():
        setattr(owner, method, torch.compile(getattr(owner, method), fullgraph=True, dynamic=False, backend="eager"))
    step()
    assert any(weight.grad is not None for weight in module.parameters())


def test_rendering_and_augmenting_read_nothing_back():
    scenes = Scenes(*(field.to("meta") for field in random_scenes([0, 1], (16, 16), 2, False)))
    with NoFloat64():
        pairs = random_views(render(scenes, on_device(3, 512, 256), (16, 16)), (8, 8), False)
        assert random_exposure(pairs.images).shape == (2, 2, 3, 8, 8)


@pytest.mark.parametrize("rate", [1e-3, on_device()], ids=["eager", "recorded"])
def test_soap_reads_nothing_back(rate, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    weight = torch.nn.Parameter(on_device(4, 3, 2, 2))
    weight.grad, optimizer = torch.empty_like(weight), Soap([weight], rate, (0.5, 0.99), 0)
    with NoFloat64():
        optimizer.step()
    assert all(tensor.is_meta for tensor in tree_leaves(optimizer.state[weight]))


def trained(kind, compiled, tmp_path, **trainer):
    torch.manual_seed(0)
    options = {"width": 4, "stages": 1, "compile": compiled}
    if kind == "geometry":
        module, data = GeometryPretrainModule(**options), PairDataModule(size=16, batch_size=2)
    else:
        module = ActionFinetuneModule(dropout=0, **options)
        data = LabelledDataModule(class_folders(tmp_path), samples=2, batch_size=4)
    quiet_trainer(max_steps=5, **trainer).fit(module, datamodule=data)
    assert not {method for _, method in module.compilable()} & vars(module).keys()
    return module.network.state_dict()


@pytest.mark.skipif(not shutil.which("c++"), reason="compiling for the CPU needs a C++ compiler")
def test_a_short_compiled_run_matches_eager(tmp_path):
    torch.testing.assert_close(*(trained("action", compiled, tmp_path) for compiled in (True, False)))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["geometry", "action"])
def test_cuda_graphs_match_eager(kind, tmp_path):
    runs = (trained(kind, compiled, tmp_path, accelerator="cuda") for compiled in (True, False))
    torch.testing.assert_close(*runs, atol=2e-3, rtol=1e-2)


@pytest.mark.parametrize(
    ("optimizer", "turned_off"), [("adam", "channels_last"), ("adam", "fused"), ("soap", "channels_last")]
)
@pytest.mark.parametrize("off_at_first", [False, True])
def test_resuming_with_other_speedups_takes_the_same_step(optimizer, turned_off, off_at_first, monkeypatch):
    def fit(steps, is_off, checkpoint=None):
        monkeypatch.setattr("mutoscope.devices._TURNED_OFF", {turned_off} if is_off else set())
        module, trainer = tiny_module(optimizer=optimizer), quiet_trainer(max_steps=steps)
        data = ClipDataModule(size=32, batch_size=2, seed=0)
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint, weights_only=True)
        trainer.save_checkpoint(f"{steps}.ckpt")
        return torch.cat([weight.detach().flatten() for weight in module.parameters()])

    start = fit(1, off_at_first)
    same, other = (fit(2, is_off, "1.ckpt") - start for is_off in (off_at_first, not off_at_first))
    assert (other - same).norm() < 0.01 * same.norm()


def test_a_replayed_step_follows_the_learning_rate(monkeypatch):
    """As in a CUDA graph, what was recorded keeps the numbers and the tensors that it was given then."""
    for name in ("Stream", "current_stream", "CUDAGraph"):
        monkeypatch.setattr(torch.cuda, name, Mock)
    for name in ("stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: nullcontext())
    weight = torch.zeros(())
    optimizer = torch.optim.Adam([weight], lr=1.0)
    (group,) = optimizer.param_groups

    def step(batch):
        rate = group["lr"]
        graphed.graph.replay = lambda: weight.add_(rate * batch)
        return {}

    graphed = GraphedStep(step, [optimizer])
    for rate in [1.0] * EAGER_STEPS + [1.0, 0.5, 0.25]:
        group["lr"] = rate
        graphed(torch.tensor(4.0))
    assert weight == 4 + 2 + 1
    assert (type(group["lr"]), group["capturable"]) == (float, False)  # as a checkpoint needs them


class NoiseFromTheHost(nets.MoCoGANImageDiscriminator):
    def features(self, pixels):
        return super().features(pixels + 0.1 * torch.randn(pixels.shape).to(pixels))


@pytest.mark.parametrize(
    ("build", "recorded"),
    [
        (tiny_module, True),
        (lambda: tiny_module("g3an"), True),
        (lambda: tiny_module(cuda_graph=False), False),
        (lambda: SVGANModule(nets.MoCoGANGenerator(32, 16, 2), NoiseFromTheHost(2)), False),
    ],
)
@pytest.mark.filterwarnings("ignore:CUDA is not available")
def test_only_networks_that_are_known_to_be_safe_are_recorded(build, recorded, monkeypatch):
    module, graphed = build(), Mock(side_effect=lambda step, optimizers: step)
    monkeypatch.setattr("mutoscope.modules.gan.GraphedStep", graphed)
    run_step = module.run_step

    def as_on_a_gpu(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(SVGANModule, "device", torch.device("cuda"))
            patch.setattr(module, "log_means", Mock())
            run_step(*arguments)

    module.run_step = as_on_a_gpu
    quiet_trainer(max_steps=1).fit(module, iter([torch.rand(2, 16, 3, 32, 32)]))
    assert graphed.called == recorded


def test_channels_last_can_be_turned_off():
    code = "from mutoscope import nets; assert all(w.is_contiguous() for w in nets.FlowNetS(2).parameters())"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"MUTOSCOPE_TURN_OFF": "channels_last,fused"}, check=True
    )


def test_using_a_run_imports_no_lightning():
    modules = ", ".join(f"mutoscope.inference.{name}" for name in ("explain", "flow", "sampling", "fusion"))
    code = f"import sys, {modules}; sys.exit(sorted({{'lightning', 'torchmetrics'}} & sys.modules.keys()) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)
