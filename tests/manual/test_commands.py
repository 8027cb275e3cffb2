"""Runs each page's `mutoscope` commands in order, on miniature data, shortened by an overlay."""

import json
import re
import shlex
import shutil
from argparse import ArgumentParser
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import miniatures
import pytest
from labelled_videos import blinking, class_folders
from pages import PAGES, ROOT, blocks, prose
from pair_files import flying_chairs, left_and_right, texture
from PIL import Image
from small_features import use_small_features
from tiny import NETWORKS

from mutoscope import ClipSpec, models, nets
from mutoscope.data import examples
from mutoscope.training.experiment import ParsedExperiment

ENCODER = {"width": 4, "stages": 1}
OVERLAYS = {  # for each family of presets, the model's settings and the data's
    "svgan": (
        {network: {"init_args": {"width": 2}} for network in NETWORKS},
        {"size": 32, "stride": 1, "batch_size": 2, "score_clips": 4},
    ),
    "geometry": (ENCODER, {"size": 16, "batch_size": 2, "score_pairs": 2}),
    "action": (ENCODER, {"size": 32, "batch_size": 2, "samples": 2}),
    "scene": (ENCODER, {"size": 32, "samples": 2}),
    "pretrain": ({"words": 2, "dimensions": 2}, {"size": 32, "frames": 4, "batch_size": 2, "cached_clips": 4}),
}
SHORTER = {
    "sample": ["--count=4"],
    "score": ["--clips=4"],
    "reproduce": ["--dry-run"],  # tests/reproduce trains the cells
}


def commands(script):
    """The words after `mutoscope` in each line, whatever launches it, and each `cd`."""
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines())
    ours = (words for words in lines if "mutoscope" in words or words[:1] == ["cd"])
    return [words[words.index("mutoscope") + 1 :] if words[0] != "cd" else words for words in ours]


SCRIPTS = {page.stem: "".join(blocks(page, "sh|bash")) for page in PAGES}
SCRIPTS["README"] += "\n".join(re.findall(r"<br>`(.*?)`", prose(PAGES[0])))  # those in its table of jobs
del SCRIPTS["python"]  # its commands need its source files, so test_examples.py runs them
(DEMO,) = commands(re.search(r"^demo:.*\n.*?/(mutoscope [^$]*)", (ROOT / "Makefile").read_text("utf-8"), re.M)[1])


def shortened(words):
    command, options = words[0], dict(pairwise(words))
    if command not in ("fit", "validate", "test", "prepare"):
        return [*words, *SHORTER.get(command, [])]
    family = words[words.index("-c") + 1].partition("/")[0]
    if family not in OVERLAYS:  # a run's own config, which is short already
        return [*words, "--trainer.max_steps=3"] if "--trainer.max_steps" in options else words
    model, data = OVERLAYS[family]
    if "geometry/quick" in words:  # whose network has no stages
        model = {"width": model["width"]}
    trainer = {"max_steps": 2, "accelerator": "cpu"}
    overlay = {"model": {"init_args": model}, "data": {"init_args": data}, "trainer": trainer}
    Path("overlay.yaml").write_text(json.dumps(overlay))
    return [*words, "-c", "overlay.yaml"]


def small_motion_encoder():
    encoder = nets.MotionEncoder(dimensions=2, words=2, points=4)
    encoder.clip_spec = ClipSpec((32, 32), frames=4, every=8)
    return encoder


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Everything that the manual takes its reader to have."""
    root = tmp_path_factory.mktemp("inputs")
    for name in ("videos", "real-videos", "generated-videos"):
        miniatures.video_folder(root / name, lengths=(48,) * 4)
    class_folders(root / "classes")
    miniatures.encode(root / "new-videos/clip.mp4", blinking("red", 0), "libx264", "yuv420p")
    for seed, day in enumerate(("monday", "tuesday")):
        miniatures.encode(root / f"recordings/{day}.mp4", blinking("red", seed, 90), "libx264", "yuv420p")
    (root / "segments.csv").write_text(*blocks(ROOT / "docs/timelines.md", "csv"))
    for seed, name in enumerate(("first.png", "second.png")):
        Image.fromarray(texture(24, 32, seed)).save(root / name)
    flying_chairs(root)
    left_and_right(root, count=2)
    ucf101 = miniatures.ucf101(root)
    lists = {
        "trainlist01": "HandstandPushups/v_HandStandPushups_g01_c01.avi 1\nYoYo/v_YoYo_g08_c01.avi 2",
        "testlist01": "YoYo/v_YoYo_g01_c01.avi",
    }
    (ucf101 / "ucfTrainTestlist").mkdir()
    for name, lines in lists.items():
        (ucf101 / f"ucfTrainTestlist/{name}.txt").write_text(lines)
    shutil.copy(ucf101 / "UCF-101/YoYo/v_YoYo_g08_c02.avi", ucf101 / "UCF-101/YoYo/v_YoYo_g01_c01.avi")
    shutil.copytree(ucf101, root / "data/ucf101")
    return root


@pytest.mark.parametrize("page", [page for page, script in SCRIPTS.items() if commands(script)])
def test_a_pages_commands_run(page, inputs, cli, monkeypatch):
    use_small_features(monkeypatch)
    monkeypatch.setitem(models.NAMED_ENCODERS, "motion", small_motion_encoder)
    monkeypatch.setitem(models.NAMED_ENCODERS, "resnet18", partial(nets.GeometryEncoder, **ENCODER))
    for name, fewer in {"MICE": examples.MICE[:2], "DAYS": examples.DAYS[:2], "CLIP_FRAMES": 16, "BOUTS": 4}.items():
        monkeypatch.setattr(examples, name, fewer)
    monkeypatch.setattr(models, "BEST_FROM_THE_HUB", "motion")  # no download
    shutil.copytree(inputs, Path.cwd(), dirs_exist_ok=True)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    if "runs/001" in SCRIPTS[page]:  # the demo's
        cli(*shortened(DEMO))
    for words in commands(SCRIPTS[page]):
        if words[0] == "cd":
            monkeypatch.chdir(words[1])
        elif {"--trainer.devices", "wandb"} & set(words):  # these need other machines
            ParsedExperiment(words[0], words[1:])
        else:
            cli(*shortened(words))
            assert all(Path(value).exists() for option, value in pairwise(words) if option in ("--out", "--report"))


def test_the_studies_take_the_options_that_the_manual_gives_them(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    lines = re.findall(r"python -m benchmarks (.*)", "\n".join(SCRIPTS.values()).replace("\\\n", " "))
    assert lines
    for study, *options in (shlex.split(line, comments=True) for line in lines):
        import_module(f"benchmarks.{study}").add_arguments(parser := ArgumentParser(study))
        parser.parse_args(options)
