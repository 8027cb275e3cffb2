from copy import deepcopy
from typing import NamedTuple

import pytest
import torch
from lightning.pytorch.plugins import MixedPrecision
from tiny import assert_same, quiet_trainer, tiny_module

from mutoscope import ClipDataModule, SVGANModule, generate, load_generator
from mutoscope.errors import UserError
from mutoscope.modules.discriminator import MultiTaskDiscriminator
from mutoscope.modules.gan import AveragedGenerator
from mutoscope.nets import Discriminator, MoCoGANGenerator


def shapes():
    return ClipDataModule(size=32, batch_size=3, seed=0)


def weights(module):
    return {name: weight.detach().clone() for name, weight in module.named_parameters()}


class Update(NamedTuple):
    loss: float
    pretext_clips: list
    before: dict


def one_step(module, real, monkeypatch):
    """The image discriminator's, the video discriminator's and the generator's update, and the logged metrics."""
    updates, seen, pretext, minimize = [], [], MultiTaskDiscriminator.pretext, module.minimize

    def watched(network, loss):
        updates.append(Update(loss.item(), seen.copy(), weights(module)))
        seen.clear()
        minimize(network, loss)

    monkeypatch.setattr(
        MultiTaskDiscriminator, "pretext", lambda self, clips, real: seen.append(clips) or pretext(self, clips, real)
    )
    monkeypatch.setattr(module, "minimize", watched)
    trainer = quiet_trainer(max_steps=1)
    trainer.fit(module, iter([real]))
    return updates, {name: float(value) for name, value in trainer.callback_metrics.items()}


@pytest.mark.parametrize("backbone", ["mocogan", "g3an"])
def test_each_update_sees_its_own_clips_and_changes_its_own_network(backbone, monkeypatch):
    module, real = tiny_module(backbone), torch.rand(3, 16, 3, 32, 32)
    (image, video, generator), _ = one_step(module, real, monkeypatch)

    assert_same(image.pretext_clips + video.pretext_clips, [real, real])
    assert [clips.requires_grad for clips in generator.pretext_clips] == [True, True]
    states = [image.before, video.before, generator.before, weights(module)]
    owners = "discriminators.image", "discriminators.video", "generator"
    for owner, before, after in zip(owners, states, states[1:], strict=False):
        changed = {name for name in before if not torch.equal(before[name], after[name])}
        assert changed == {name for name in before if name.startswith(owner)}


def test_the_losses_are_equations_4_and_5(monkeypatch):
    module = tiny_module(lambda_d=0.5, lambda_g=0.2)
    (image, video, generator), logged = one_step(module, torch.rand(3, 16, 3, 32, 32), monkeypatch)
    assert image.loss == pytest.approx(logged["loss/image_discriminator"] + 0.5 * logged["loss/appearance"])
    assert video.loss == pytest.approx(logged["loss/video_discriminator"] + 0.5 * logged["loss/puzzle"])
    on_generated = logged["loss/appearance_generated"] + logged["loss/puzzle_generated"]
    assert generator.loss == pytest.approx(logged["loss/generator"] + 0.2 * on_generated)


def test_the_adversarial_signs():
    class Brightness(Discriminator):
        def forward(self, clips):
            return 40 * clips.mean((1, 2, 3, 4)) - 20

    discriminator, white, black = (
        MultiTaskDiscriminator(Brightness(), None, 1, False),
        *torch.tensor([1.0, 0]).view(2, 1, 1, 1, 1, 1),
    )
    assert discriminator.discriminator_loss(real=white, fake=black) == pytest.approx(0, abs=1e-6)
    assert discriminator.discriminator_loss(real=black, fake=white) == pytest.approx(40)
    assert discriminator.generator_loss(black) == pytest.approx(20)


def test_the_plain_backbone_runs_no_task(monkeypatch):
    module = tiny_module(lambda_d=0, lambda_g=0)
    updates, logged = one_step(module, torch.rand(3, 16, 3, 32, 32), monkeypatch)
    assert [update.pretext_clips for update in updates] == [[], [], []]
    assert set(logged) == {"loss/image_discriminator", "loss/video_discriminator", "loss/generator"}


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_a_step_is_one_update_of_each_network(precision):
    scaled = MixedPrecision("16-mixed", "cpu", torch.GradScaler("cpu", init_scale=4))
    trainer = quiet_trainer(max_steps=2, **{"plugins": scaled} if precision == "16-mixed" else {"precision": precision})
    trainer.fit(tiny_module(), datamodule=shapes())
    assert {int(state["step"]) for optimizer in trainer.optimizers for state in optimizer.state.values()} == {2}


def test_a_module_built_in_python_loads_from_its_checkpoint():
    module, trainer = tiny_module("g3an", lambda_d=0.3, average_decay=0.9), quiet_trainer(max_steps=2)
    trainer.fit(module, datamodule=shapes())
    trainer.save_checkpoint("own.ckpt")
    loaded = SVGANModule.load_from_checkpoint("own.ckpt", weights_only=True)
    assert loaded.lambda_d == 0.3
    assert_same(loaded.state_dict(), module.state_dict())
    assert_same(generate(load_generator("own.ckpt").generator, [0], 0), generate(module.exported(), [0], 0))


def test_the_average_and_its_own_batch_statistics():
    live = MoCoGANGenerator(32, 16, 2)
    average, start = AveragedGenerator(live, 0.9), weights(live)
    for weight in live.parameters():
        weight.data += 1
    average.update(live, step=1000)
    torch.testing.assert_close(weights(average.generator), {name: weight + 0.1 for name, weight in start.items()})
    calibrated = average.calibrated(live)
    with_batch_statistics = deepcopy(calibrated).train().sample(64)
    assert generate(calibrated, range(64), 0).std().item() == pytest.approx(with_batch_statistics.std().item(), rel=0.1)


@pytest.mark.parametrize("batch", [torch.rand(2, 3, 16, 32, 32), torch.zeros(2, 16, 3, 32, 32, dtype=torch.uint8)])
def test_a_batch_of_another_form_is_named(batch):
    with pytest.raises(UserError, match=r"float clips \(B, 16, 3, 32, 32\)"):
        quiet_trainer(max_steps=1).fit(tiny_module(), iter([batch]))


def test_a_loss_that_is_not_finite_stops_the_run():
    with pytest.raises(UserError, match="no longer finite"):
        quiet_trainer(max_steps=1).fit(tiny_module(), iter([torch.full((2, 16, 3, 32, 32), torch.nan)]))


@pytest.mark.gpu
@pytest.mark.parametrize(("backbone", "optimizer"), [("mocogan", "adam"), ("g3an", "adam"), ("mocogan", "soap")])
def test_a_cuda_graph_learns_what_eager_steps_learn(backbone, optimizer):
    def trained(**options):
        torch.manual_seed(0)
        module = tiny_module(backbone, 8, optimizer=optimizer, diff_augment=True, average_decay=0.9, **options)
        start, trainer = weights(module), quiet_trainer(accelerator="cuda", max_steps=8)
        trainer.fit(module, datamodule=shapes())
        return torch.cat([(weight - start[name]).flatten() for name, weight in weights(module).items()])

    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        replayed, eager = trained(), trained(cuda_graph=False)
    assert (replayed - eager).norm() < 0.02 * eager.norm()


@pytest.mark.gpu
def test_the_path_of_a_long_run_compiles_records_and_leaves_plain_networks():
    module = tiny_module(width=8, compile=True)
    start, trainer = weights(module), quiet_trainer(accelerator="cuda", precision="bf16-mixed", max_steps=6)
    trainer.fit(module, datamodule=shapes())
    assert not any(torch.equal(weight, start[name]) for name, weight in weights(module).items())
    assert "sample" not in vars(module.generator)


def test_a_generator_that_ends_in_half_precision_serves_every_task(monkeypatch):
    forward = MoCoGANGenerator.forward
    monkeypatch.setattr(MoCoGANGenerator, "forward", lambda *arguments: forward(*arguments).bfloat16())
    trainer = quiet_trainer(max_steps=1, precision="bf16-mixed")
    trainer.fit(tiny_module(segment_crop=True, temporal_sampling=False), datamodule=shapes())
    assert trainer.callback_metrics["loss/puzzle_generated"] > 0
