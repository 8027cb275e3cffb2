"""The layered generator, training on sparse frames, and that a GAN learns."""

import json
from pathlib import Path

import pytest
import torch
from tiny import TINY, quiet_trainer, tiny_module

from mutoscope import SVGANModule, nets
from mutoscope.errors import UserError
from mutoscope.nets.gan import seeded_latents
from mutoscope.nets.layered import placed, reflected


def test_a_picture_is_placed_by_whole_and_half_pixels_and_mirrored():
    picture = torch.tensor([[1.0, 2], [3, 4]])[None, None, None]
    centres, zooms = torch.tensor([[[1 / 3, -0.5], [1 / 6, 0], [0, 0]]]), torch.tensor([[[1.0, 1], [1, 1], [-1, 1]]])
    expected = torch.zeros(3, 4, 6)
    expected[0, :2, 3:5] = torch.tensor([[1, 2], [3, 4]])
    expected[1, 1:3, 2:5] = torch.tensor([[0.5, 1.5, 1], [1.5, 3.5, 2]])
    expected[2, 1:3, 2:4] = torch.tensor([[2, 1], [4, 3]])
    torch.testing.assert_close(placed(picture, (4, 6), centres, zooms)[0, :, 0], expected)


def test_a_path_turns_back_at_its_limits():
    assert reflected(torch.tensor([-5.0, -3, -1, 0, 1, 2, 3, 7, 9]), 2).tolist() == [1, -1, -1, 0, 1, 2, 1, -1, 1]


@pytest.mark.parametrize("kind", [nets.LayeredGenerator, nets.MoCoGANGenerator])
def test_single_frames_are_those_of_the_whole_clip(kind):
    generator = kind(32, 16, 2).eval()
    latents, times = seeded_latents(generator, [0, 1], 0, 16), torch.tensor([[0, 1, 7], [8, 9, 15]])
    clips = nets.generate(generator, [0, 1], 0, 40)
    torch.testing.assert_close(generator.frames_at(latents, times), torch.stack([clips[n, times[n]] for n in (0, 1)]))


def test_the_camera_can_pan():
    generator = nets.LayeredGenerator(32, 16, 2)
    with torch.no_grad():
        generator.path.weight.zero_()
        generator.path.bias[6] = 10 * 0.5**0.5  # a quarter of the width in 8 frames, and so a pixel in each
        generator.foreground[-1].bias[3] = -100
    (clip,) = nets.generate(generator, [0], 0)
    assert (clip[8] - clip[6]).abs().max() > 1e-3
    torch.testing.assert_close(clip[8, ..., 2:], clip[6, ..., :-2])


def test_real_and_generated_clips_are_cut_to_the_same_sparse_frames():
    module, shown = tiny_module("layered", lambda_d=0, lambda_g=0, sparse_frames=[0, 1, 3, 7]), []
    draw = module.generator.frames_at
    module.generator.frames_at = lambda latents, times: shown.append(times) or draw(latents, times)
    video = module.discriminators["video"].network
    video.register_forward_pre_hook(lambda _, pixels: shown.append(pixels[0][:64, :, 0, 0, 0] * 16))
    quiet_trainer(max_steps=1).fit(module, iter([(torch.arange(16) / 16).view(16, 1, 1, 1).expand(64, 16, 3, 32, 32)]))
    assert shown[0].tolist() == shown[1].tolist()
    assert {tuple(row) for row in shown[0].tolist()} == {(n, n + 1, n + 3, n + 7) for n in range(9)}


def test_a_run_that_time_ends_shows_its_last_step(cli):
    length = "--trainer.max_steps=99999", "--trainer.max_time=00:00:00:01"
    steps = json.loads(cli("fit", "-c=svgan/laptop", *TINY, *length, "--json").out)["steps"]
    assert Path(f"run/samples/step-{steps:07}.gif").exists()


@pytest.mark.parametrize("frames", [[3], [0, 16], [-1, 2]])
def test_sparse_frames_outside_the_clip_are_refused(frames):
    with pytest.raises(UserError, match="0 to 15"):
        tiny_module(sparse_frames=frames)


@pytest.mark.parametrize("broken", [False, True])
def test_a_generator_learns_each_classs_colour_unless_its_update_is_broken(broken):
    colours, labels = torch.tensor([[0.8, 0.2, 0.2], [0.2, 0.2, 0.8]]), torch.tensor([0, 1, 0, 1])
    networks = (
        nets.LayeredGenerator(16, 4, 2),
        nets.MoCoGANImageDiscriminator(4, "spectral"),
        nets.MotionDiscriminator(4),
    )
    options = {"lambda_d": 0, "lambda_g": 0, "learning_rate": 0.01, "average_decay": 0.9}
    module = SVGANModule(*networks, **options, condition="label", classes=["red", "blue"])
    if broken:
        minimize = module.minimize
        module.minimize = lambda network, loss: minimize(network, -loss if network is module.generator else loss)
    batch = colours[labels].view(4, 1, 3, 1, 1).expand(4, 4, 3, 16, 16), labels
    quiet_trainer(max_steps=80).fit(module, iter([batch] * 80))
    clips = [nets.generate(module.exported().with_label(name), range(16), 0) for name in ("red", "blue")]
    error = (torch.stack(clips).mean((1, 2, 4, 5)) - colours).abs().mean()
    assert (error < 0.12) != broken  # grey is 0.3 off, and the mean of both classes 0.2
