"""Conditions, fine-tuning and frames that are not square, on every backbone."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from small_features import use_small_features
from tiny import TINY, assert_same, quiet_trainer, stored_weights, tiny_module

from mutoscope import SVGANModule, load_encoder, load_generator, nets
from mutoscope.errors import UserError
from mutoscope.nets.conditional import by_analogy

FIT = ["fit", "--trainer.limit_val_batches=0"]
PRESETS = ["svgan/small", "svgan/g3an", "svgan/laptop"]


def greys(root, **levels):
    """A class folder for each name, with one video of that grey."""
    for name, level in levels.items():
        (folder := Path(root, name)).mkdir(parents=True)
        np.save(folder / f"{name}.npy", np.full((33, 16, 16, 3), level, np.uint8))
    return root


def sampled(cli, *options, run="run"):
    cli("sample", run, "--out=clips.npz", "--count=2", *options)
    return np.load("clips.npz")["clips"]


@pytest.mark.parametrize("preset", PRESETS)
def test_labels_come_from_folders_and_a_run_resumes_exactly(preset, cli, refused):
    command = [*FIT, "-c", preset, *TINY, "--model.condition=label", "--data.root", greys("videos", dark=0, pale=255)]
    cli(*command, "--trainer.max_steps=1")
    cli(*command)
    cli(*command, "--trainer.default_root_dir=whole")
    assert_same(stored_weights("run"), stored_weights("whole"))
    cli("export", "run", "--out=export")
    assert load_generator("export").generator.classes == ["dark", "pale"]
    assert sampled(cli, "--label=dark", "--frames=40", run="export").shape == (2, 40, 32, 32, 3)
    assert "Did you mean pale?" in refused("sample", "run", "--out=x.gif", "--label=pal")
    assert SVGANModule.load_from_checkpoint("run/checkpoints/last.ckpt").classes == ["dark", "pale"]


def test_labels_come_from_a_table_and_a_new_class_is_refused_on_resuming(cli, refused, monkeypatch):
    root = greys("videos", a=0, b=100, c=200)
    Path("labels.csv").write_text("video,label\na.npy,1\nb.npy,2\n")
    command = [
        *FIT,
        "-c=svgan/small",
        *TINY,
        "--model.condition=label",
        "--data.root",
        root,
        "--data.labels=labels.csv",
    ]
    assert "no row labels it" in cli(*command).err
    assert load_generator("run").generator.classes == ["1", "2"]
    assert sampled(cli, "--label=2").shape == (2, 16, 32, 32, 3)
    use_small_features(monkeypatch)
    assert json.loads(cli("validate", "-c", "run", "--json").out)["fvd"] > 0
    Path("labels.csv").write_text("video,label\na.npy,1\nb.npy,2\nc.npy,3\n")
    assert "no class 3" in refused(*command, "--trainer.max_steps=3")


def test_without_a_label_classes_are_as_common_as_in_training():
    class Shown(nets.VideoGenerator):
        def latent_shapes(self, frames):
            return (1,), (frames, 1)

        def forward(self, appearance, motion):
            return appearance[:, None, None, None].expand(-1, 1, 3, 1, 1)

    generator = nets.LabelGenerator(Shown(1, 1), ["a", "never", "b"])
    generator.gaussians.data[:, 0] = torch.tensor([-10, 0, 10])
    generator.sample_with_losses(4, torch.tensor([0, 2, 2, 2]), None)
    means = nets.generate(generator, range(2000), 0)[:, 0, 0, 0, 0]
    assert means.abs().min() > 40
    assert (means > 0).float().mean() == pytest.approx(0.75, abs=0.03)
    assert nets.generate(generator.with_label("a"), range(50), 0).max() < -40
    assert generator.label is None


def test_a_plain_loader_needs_its_classes_named():
    batches = [(torch.rand(2, 16, 3, 32, 32), torch.tensor([1, 1]))]
    with pytest.raises(UserError, match="its classes"):
        quiet_trainer(max_steps=1).fit(tiny_module(condition="label"), iter(batches))
    quiet_trainer(max_steps=1).fit(module := tiny_module(condition="label", classes=["a", "b"]), iter(batches))
    assert module.generator.counts.tolist() == [0, 2]


@pytest.mark.parametrize("preset", PRESETS)
def test_clips_begin_with_the_given_frame(preset, cli, monkeypatch):
    monkeypatch.setattr("mutoscope.nets.conditional.FITTING_STEPS", 2)
    assert "loss/first_frame" in json.loads(
        cli(*FIT, "-c", preset, *TINY, "--model.condition=first_frame", "--json").out
    )
    picture = np.random.default_rng(0).integers(256, size=(32, 48, 3), dtype=np.uint8)
    Image.fromarray(picture).save("first.png")
    clips = sampled(cli, "--first_frame=first.png", "--frames=20")
    assert clips.shape == (2, 20, 32, 32, 3)
    assert (clips[:, 0] == picture[:, 8:40]).all()


def test_a_condition_that_the_run_lacks_is_explained(cli, refused):
    cli(*FIT, "-c=svgan/small", *TINY)
    Image.new("RGB", (32, 32)).save("first.png")
    assert "--model.condition label" in refused("sample", "run", "--out=x.gif", "--label=disc")
    assert "--model.condition first_frame" in refused("sample", "run", "--out=x.gif", "--first_frame=first.png")
    assert "gone.png" in refused("sample", "run", "--out=x.gif", "--first_frame=gone.png")


def test_by_analogy_a_moving_square_keeps_its_colour_and_the_ground_its_texture():
    def scene(ground, colour, left):
        frame = ground.clone()
        frame[:, 12:20, left : left + 8] = torch.tensor(colour)[:, None, None]
        return frame

    plain, textured = torch.full((3, 32, 32), 0.5), 0.5 + torch.rand(3, 32, 32) / 10
    source, target = scene(plain, [0.0, 0, 0], 2), scene(textured, [1.0, 0, 0], 2)
    (moved,) = by_analogy(source, target, scene(plain, [0.0, 0, 0], 20)[None])
    expected = scene(textured, [1.0, 0, 0], 20)
    torch.testing.assert_close(moved[:, 12:20, 20:28], expected[:, 12:20, 20:28])
    torch.testing.assert_close(moved[:, :6], expected[:, :6])
    torch.testing.assert_close(moved, expected, atol=0.1, rtol=0)  # and no red is left behind


def test_fine_tuning_starts_from_all_three_networks_and_outlives_its_source(cli):
    cli(*FIT, "-c=svgan/g3an", *TINY, "--model.condition=label", "--trainer.default_root_dir=first")
    cli("export", "first", "--out=export")
    command = [*FIT, "-c=svgan/small", *TINY, "--model.init_from=export", "--model.condition=label"]
    cli(*command, "--model.learning_rate=0", "--trainer.max_steps=1")
    before, after = stored_weights("first"), stored_weights("run")
    weights = [name for name in before if name.endswith(("original", "gaussians"))]
    assert {name.split(".")[1] for name in weights} == {"backbone", "gaussians", "image", "video"}
    assert_same({name: before[name] for name in weights}, {name: after[name] for name in weights})
    Path("export").rename("elsewhere")
    assert json.loads(cli(*command, "--model.learning_rate=0", "--json").out)["steps"] == 2


@pytest.mark.parametrize(("preset", "size"), [*((preset, [20, 34]) for preset in PRESETS), ("svgan/small", [72, 128])])
def test_frames_need_not_be_square(preset, size, cli):
    cli(*FIT, "-c", preset, *TINY, f"--data.size={size}")
    assert sampled(cli).shape == (2, 16, *size, 3)
    assert load_encoder("run").clip_spec.size == tuple(size)
