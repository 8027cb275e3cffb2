"""The options that the overlay `plus` turns on."""

from pathlib import Path

import pytest
import torch
import yaml
from tiny import TINY, assert_same, quiet_trainer, stored_weights, tiny_module

from mutoscope import nets
from mutoscope.errors import UserError
from mutoscope.modules.critic import spread_frames
from mutoscope.modules.orthogonal import orthogonalised
from mutoscope.nets.generator import seeded_latents


@pytest.mark.parametrize("tall", [False, True])
def test_singular_values_are_evened_out_and_the_directions_and_norm_kept(tall):
    left, right = (torch.linalg.qr(torch.randn(side, 3)).Q for side in ((7, 3) if tall else (3, 7)))
    evened = orthogonalised(left @ torch.tensor([12, 5, 0.1]).diag() @ right.T)
    values = (left.T @ evened @ right).diag()
    torch.testing.assert_close(evened, left @ values.diag() @ right.T, rtol=0, atol=1e-3)
    assert values.max() < 1.8 * values.min()
    assert evened.norm().item() == pytest.approx(13, abs=1e-3)


def test_a_gradient_of_zero_stays_zero():
    assert not orthogonalised(torch.zeros(2, 3)).any()


def test_only_the_kernels_gradients_are_orthogonalised():
    def gradients(orthogonal):
        torch.manual_seed(0)
        module = tiny_module(learning_rate=0, orthogonal_gradients=orthogonal)
        quiet_trainer(max_steps=1).fit(module, iter([torch.rand(3, 16, 3, 32, 32)]))
        return [weight.grad for weight in module.parameters()]

    for plain, evened in zip(gradients(False), gradients(True), strict=True):
        expected = orthogonalised(plain.flatten(1)).view(plain.shape) if plain.ndim >= 4 else plain
        assert (evened - expected).norm() <= 1e-3 * expected.norm()


def test_spread_frames_are_evenly_spaced_from_any_start():
    frames = spread_frames(torch.arange(8).expand(200, 8), 4).view(200, 4)
    assert set(frames[:, 0].tolist()) == set(range(8))
    assert (frames.diff() % 8 == 2).all()


def test_what_each_discriminator_is_shown():
    module, shown = tiny_module(image_frames=3, video_share=0.25), []
    for critic in module.critics.values():
        critic.discriminator.register_forward_pre_hook(lambda _, pixels: shown.append(pixels[0].shape[:-3]))
        critic.logits(torch.rand(5, 16, 3, 32, 32))
    assert shown == [(15,), (2, 16)]


@pytest.mark.parametrize("bias", [False, True])
def test_without_biases_fading_a_picture_only_scales_its_logits(bias):
    judge, picture = nets.MoCoGANImageDiscriminator(4, "spectral", bias=bias).eval(), torch.rand(2, 3, 32, 32)
    assert torch.allclose(judge(0.5 + (picture - 0.5) / 4), judge(picture) / 4, atol=1e-6) != bias


@pytest.mark.parametrize("option", [{"image_frames": 0}, {"video_share": 0}, {"video_share": 1.5}])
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
    assert model["orthogonal_gradients"]
    assert ("G3AN" in model["video_discriminator"]["class_path"]) == (preset == "svgan/g3an")


@pytest.mark.parametrize("warmup", [4, 41])
def test_g3ans_warmup_drops_the_first_frames_whole_or_in_pieces(warmup):
    plain, warmed = nets.G3ANGenerator(32, 16, 2), nets.G3ANGenerator(32, 16, 2, warmup=warmup)
    for _ in range(30):  # so that BatchNorm's statistics fit, and the frames differ
        plain.draw(2)
    warmed.load_state_dict(plain.state_dict())
    expected = nets.generate(plain, [3], 0, warmup + 30)[:, warmup:]
    assert expected.diff(dim=1).abs().mean() > 1e-3
    torch.testing.assert_close(nets.generate(warmed, [3], 0, 30), expected)
    torch.testing.assert_close(warmed.eval()(*seeded_latents(warmed, [3], 0, 30))[:, :30], expected)
