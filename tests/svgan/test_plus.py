"""The options that the overlay `plus` turns on."""

from pathlib import Path

import pytest
import torch
import yaml
from tiny import TINY, assert_same, quiet_trainer, stored_weights, tiny_module

from mutoscope import nets
from mutoscope.errors import UserError
from mutoscope.modules.discriminator import MultiTaskDiscriminator, spread_frames
from mutoscope.modules.optimizers import Soap
from mutoscope.nets.gan import seeded_latents


def moves_of(weight, gradients, kind=Soap, betas=(0.9, 0.99)):
    """How far a weight moves at each step, and its optimizer's state."""
    weight = torch.nn.Parameter(weight.clone())
    optimizer, moves = kind([weight], 1, betas, weight_decay=0), []
    for step, weight.grad in enumerate(gradients, 1):
        before = weight.detach().clone()
        optimizer.step()
        if kind is Soap:
            optimizer.update_bases(step)
        moves.append(weight.detach() - before)
    return torch.stack(moves), optimizer.state[weight]


@pytest.mark.parametrize("betas", [(0.0, 0.99), (0.9, 0.999)])
def test_on_a_vector_soap_is_adam_with_a_rise_of_20_steps(betas):
    start, gradients = torch.zeros(5).double(), torch.randn(30, 5).double()
    soap, adam = (moves_of(start, gradients, kind, betas)[0] for kind in (Soap, torch.optim.Adam))
    torch.testing.assert_close(soap, adam * (torch.arange(1, 31) / 20).clamp(max=1)[:, None], rtol=1e-5, atol=1e-6)


def test_soap_finds_each_axis_directions_and_moves_as_far_along_weak_ones_as_strong():
    torch.manual_seed(0)
    axes = [torch.linalg.qr(torch.randn(n, n)).Q for n in (2, 4, 3)]
    sizes = torch.einsum("a,b,c->abc", *(4.0 ** -torch.arange(n) for n in (2, 4, 3)))
    gradients = torch.einsum("sabc,oa,tb,ic->soit", sizes * torch.randn(1000, 2, 4, 3), *axes).unflatten(3, (2, 2))
    moves, state = moves_of(torch.zeros(2, 3, 2, 2), gradients, betas=(0, 0.99))
    for found, true in zip(state["bases"], axes, strict=True):
        assert (found.T @ true).diag().abs().min() > 0.99
    along = torch.einsum("soit,oa,tb,ic->sabc", moves[800:].flatten(3), *axes).std(0)
    assert 0.7 < along.min() < along.max() < 1.4


def test_a_gradient_of_zero_moves_nothing():
    assert not moves_of(torch.ones(2, 3), torch.zeros(3, 2, 3))[0].any()


@pytest.mark.parametrize("norm", ["batch", "spectral"])
def test_real_and_generated_clips_share_a_pass_only_where_that_changes_nothing(norm):
    discriminator = MultiTaskDiscriminator(
        nets.MoCoGANVideoDiscriminator(32, 16, 2, norm), None, 8, augment=False
    ).train(norm == "batch")
    real, fake = torch.rand(2, 16, 3, 32, 32), torch.rand(2, 16, 3, 32, 32) / 4
    torch.testing.assert_close(
        [each.logits for each in discriminator.predict(real, fake)], [discriminator.network(x) for x in (real, fake)]
    )


def test_spread_frames_are_evenly_spaced_from_any_start():
    frames = spread_frames(torch.arange(8).expand(200, 8), 4).view(200, 4)
    assert set(frames[:, 0].tolist()) == set(range(8))
    assert (frames.diff() % 8 == 2).all()


def test_the_image_discriminators_gain_and_the_video_discriminators_rate():
    module, clips = (
        tiny_module(image_gain=2, video_learning_factor=0.25, learning_rate=0.4).eval(),
        torch.rand(2, 1, 3, 32, 32),
    )
    discriminator, trainer = module.discriminators["image"], quiet_trainer(max_steps=1)
    torch.testing.assert_close(discriminator.predict(clips)[0].logits, 2 * discriminator.network(clips[:, 0]))
    trainer.fit(module.train(), iter([torch.rand(2, 16, 3, 32, 32)]))
    assert [optimizer.param_groups[0]["lr"] for optimizer in trainer.optimizers] == [0.4, 0.4, 0.1]


def test_what_each_discriminator_is_shown():
    module, shown = tiny_module(image_frames=3, video_share=0.25), []
    for discriminator in module.discriminators.values():
        discriminator.network.register_forward_pre_hook(lambda _, pixels: shown.append(pixels[0].shape[:-3]))
        discriminator.predict(torch.rand(5, 16, 3, 32, 32))
    assert shown == [(15,), (2, 16)]


@pytest.mark.parametrize("bias", [False, True])
def test_without_biases_fading_a_picture_only_scales_its_logits(bias):
    network, picture = nets.MoCoGANImageDiscriminator(4, "spectral", bias=bias).eval(), torch.rand(2, 3, 32, 32)
    assert torch.allclose(network(0.5 + (picture - 0.5) / 4), network(picture) / 4, atol=1e-6) != bias


@pytest.mark.parametrize(
    "option", [{"image_frames": 0}, {"video_share": 0}, {"video_learning_factor": 0}, {"video_share": 1.5}]
)
def test_an_option_out_of_range_is_named(option):
    with pytest.raises(UserError, match=next(iter(option))):
        tiny_module(**option)


@pytest.mark.parametrize("preset", ["svgan/small", "svgan/g3an"])
def test_plus_trains_either_backbone_and_resumes_exactly(preset, cli):
    command = ["fit", "-c", preset, "-c", "plus", *TINY, "--trainer.limit_val_batches=0"]
    cli(*command, "--trainer.max_steps=1")
    cli(*command)
    cli(*command, "--trainer.default_root_dir=whole")
    assert_same(stored_weights("run"), stored_weights("whole"))
    model = yaml.safe_load(Path("run/config.yaml").read_text())["model"]["init_args"]
    assert model["optimizer"] == "soap"
    assert ("G3AN" in model["video_discriminator"]["class_path"]) == (preset == "svgan/g3an")


@pytest.mark.parametrize("warmup", [4, 41])
def test_g3ans_warmup_drops_the_first_frames_whole_or_in_pieces(warmup):
    plain, warmed = nets.G3ANGenerator(32, 16, 2), nets.G3ANGenerator(32, 16, 2, warmup=warmup)
    for _ in range(30):  # so that BatchNorm's statistics fit, and the frames differ
        plain.sample(2)
    warmed.load_state_dict(plain.state_dict())
    expected = nets.generate(plain, [3], 0, warmup + 30)[:, warmup:]
    assert expected.diff(dim=1).abs().mean() > 1e-3
    torch.testing.assert_close(nets.generate(warmed, [3], 0, 30), expected)
    torch.testing.assert_close(warmed.eval()(*seeded_latents(warmed, [3], 0, 30))[:, :30], expected)
