import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch
from miniatures import encode
from small_features import SmallFeatures, use_small_features
from torch.nn import functional as F
from toy_gan import ToyGAN, toy_data, toy_trainer

from mutoscope import ClipSpec, score_videos
from mutoscope.inference.score_models import spec_tag
from mutoscope.media import write_video
from mutoscope.metrics import CopiedShare, FrechetVideoDistance
from mutoscope.modules.scoring import GenerationScoring


def take(seed, length=40):
    """A square that wanders in front of the background that all takes share: 32×48."""
    coarse = torch.rand(1, 3, 4, 6, generator=torch.Generator().manual_seed(0))
    background = (F.interpolate(coarse, (32, 48), mode="bilinear")[0].movedim(0, -1) * 200).byte().numpy()
    frames = np.repeat(background[None], length, 0)
    for frame, (top, left) in zip(frames, np.random.default_rng(seed).integers(26, size=(length, 2)), strict=True):
        frame[top : top + 5, left + 8 : left + 13] = 255
    return frames


def written(folder, videos, tag=None):
    for name, video in videos.items() if isinstance(videos, dict) else enumerate(videos):
        write_video(f"{folder}/{name}.mkv", video, 25, tag)
    return folder


def new_clips(count, first=100):
    return [take(first + seed, 8)[:, :, 8:40] for seed in range(count)]


@pytest.fixture
def score(cli, monkeypatch):
    use_small_features(monkeypatch)
    written("real", [take(seed) for seed in range(6)])
    return lambda *arguments: json.loads(cli("score", "real", *arguments, "--frames=8", "--clips=24", "--json").out)


def test_copies_are_found_at_any_offset_stride_or_mirroring(score):
    cuts = {"a": (1, 0, 1, False), "b": (2, 9, 3, True), "c": (5, 2, 5, False)}
    for name, (video, start, stride, mirrored) in cuts.items():
        clip = take(video)[start::stride][:8, :, 8:40][:, :, :: -1 if mirrored else 1]
        encode(Path(f"fake/{name}.mp4"), np.ascontiguousarray(clip), "libx264", "yuv420p")
    result = score(written("fake", new_clips(3)))
    assert (result["copied"], result["copied_baseline"], result["faults"]) == (0.5, 0, ["copies"])
    assert {one["clip"]: (one["source"], one["frames"], one["mirrored"]) for one in result["copies"]} == {
        f"fake/{name}.mp4": (f"real/{video}.mkv", [start, start + 7 * stride], mirrored)
        for name, (video, start, stride, mirrored) in cuts.items()
    }
    assert score("fake", "--train", written("train", [take(100), take(7)]))["copied"] == 1 / 6
    assert score("fake", "--no_copies")["copied"] is None


def test_the_metric_searches_long_videos_and_takes_arrays():
    long = take(0, 700)
    share = CopiedShare([long, take(1)])
    share.update(np.stack([long[250:266:2, :, 8:40], long[692:, :, 8:40], *new_clips(1)]))
    share.update(torch.from_numpy(np.stack(new_clips(2, 200))).movedim(-1, 2) / 255)
    assert float(share.compute()) == 2 / 5


def test_validation_logs_copies_if_it_knows_the_training_videos():
    scoring = GenerationScoring(network=SmallFeatures(), train=written("train", [take(0), take(1)]))
    (logged,) = toy_trainer(scoring).validate(ToyGAN(), toy_data(), verbose=False)
    assert (logged["val/copied"], scoring.result["train_videos"]) == (0, 2)


def test_several_models_get_equal_counts_and_the_scores_that_they_get_alone(score, cli):
    np.save("dark.npy", np.stack(new_clips(12, 200)) // 3)
    result = score(written("good", new_clips(10)), "dark.npy")
    good, dark = result["models"]
    alone = score("good")
    assert good == alone | {"model": "good", "notes": good["notes"]}
    assert dark["fake_clips"] == 10
    (pair,) = result["differences"]
    assert (pair["model"], pair["against"], pair["verdict"]) == ("dark.npy", "good", "worse")
    for key in ("kvd", "fvd"):
        assert pair[key]["difference"] == pytest.approx(dark[key] - good[key])
    assert "dark.npy against good: worse" in cli("score", "real", "good", "dark.npy", "--frames=8", "--clips=9").out


def test_models_that_were_trained_at_other_strides_need_one_named(score, refused):
    for stride in (2, 3):
        written(f"at{stride}", new_clips(2), spec_tag(ClipSpec(32, 8, stride)))
    assert score("at3")["real_strides"] == [3]
    assert "[2] for at2, [3] for at3. Give one --real_stride" in refused("score", "real", "at2", "at3")
    assert [one["real_strides"] for one in score("at2", "at3", "--real_stride=1")["models"]] == [[1], [1]]
    assert score(written("odd", new_clips(2), '{"size": "large"}'))["real_strides"] == [1]


def test_the_floor_lowers_the_counts_that_halves_cannot_give(score):
    result = score(written("fake", new_clips(20)), "--real_stride=5", "--floor")  # 5 clips a video
    assert result["floor_clips"] == [result["real_clips"], result["fake_clips"]] == [15, 15]
    assert "in place of 24 and 20" in " ".join(result["notes"])


def test_clips_that_run_backwards_differ_in_motion_alone():
    real = torch.randint(100, (6, 1, 8, 8, 3)).byte().numpy() + np.arange(0, 150, 30, np.uint8).reshape(5, 1, 1, 1)
    folders = written("real", real), written("fake", real[:, ::-1])
    result = score_videos(*folders, frames=5, motion=True, network=SmallFeatures(), copies=False)
    assert result["motion"]["single_frames"]["fd"] == 0
    # Each half of a clip has a mean 30 levels from the middle frame, in all 12 features, which have a gain of 10.
    assert result["motion"]["frozen"]["fd"] == pytest.approx(12 * (10 * 30 / 255) ** 2, rel=1e-4)
    assert result["fd"] == pytest.approx(4 * result["motion"]["frozen"]["fd"], rel=1e-4)
    assert result["motion"]["shuffled"]["fd"] > 0


def test_classes_are_scored_apart():
    clips = np.stack(new_clips(6))
    real = written("real", {f"{'abc'[number // 2]}/{number}": clip for number, clip in enumerate(clips)})
    fake = written("fake", {"a/0": clips[0], "a/1": clips[1], "b/0": clips[4] // 2, "b/1": clips[5] // 2})
    classes = score_videos(real, fake, frames=8, network=SmallFeatures())["by_class"]
    distance = FrechetVideoDistance(network=SmallFeatures(), width=12)
    distance.update(clips[2:4], real=True)
    distance.update(clips[4:] // 2, real=False)
    assert (classes["a"]["fd"], classes["b"]["fd"]) == (0, pytest.approx(float(distance.compute()), rel=1e-5))
    assert classes["c"] == {"real_clips": 2, "fake_clips": 0}
    assert score_videos(real, "fake/a", frames=8, network=SmallFeatures())["by_class"] is None


def test_another_encoder_gives_neither_fvd_nor_is(score, cli, refused):
    encoder = SmallFeatures()
    encoder.clip_spec = ClipSpec(16, 3)
    result = score_videos("real", written("fake", new_clips(3)), frames=8, clips=6, features=encoder)
    assert result["fd"] > 0
    assert not {"fvd", "is"} & result.keys()
    table = cli("score", "real", "fake", "--frames=8", "--clips=2", "--features=motion").out
    assert "encoder motion, projected" in table
    assert "FVD" not in table
    assert "takes the place of I3D" in refused("score", "real", "fake", "--features=motion", "--weights=a.pt")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *dict(attributes)}
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_keeps_names_as_text_and_replaces_only_its_own(score, refused):
    name = '=<script>&_%$\\input{x}" onerror="'
    written(name, {"<b>": take(3)[4:12, :, 8:40]} | dict(enumerate(new_clips(3))))
    shutil.copytree(written("good", new_clips(4)), "[good]")
    result = score(name, "[good]", "--report=report")
    page = Page(Path("report/index.html"))
    assert not page.tags & {"script", "b", "onerror", "link"}
    assert all(source.startswith("data:image/") for source in page.sources)
    for words in (name, "<b>.mkv\nreal/3.mkv\nframes 4 to 11", "Least realistic", "no sample comes near", "seed 0"):
        assert words in page.text
    rows = list(csv.DictReader(Path("report/scores.csv").read_text("utf-8").splitlines()))
    assert [row["model"] for row in rows] == [f"'{name}", "[good]"]
    assert [float(row["kvd"]) for row in rows] == [model["kvd"] for model in result["models"]]
    latex = Path("report/scores.tex").read_text("utf-8")
    assert r"=\textless{}script\textgreater{}\&\_\%\$\textbackslash{}input\{x\}" in latex
    assert "\n{[}good{]} & " in latex

    score("good", "--report=report")
    Path("report/scores.tex").write_text("edited")
    assert "Give --report another name, or add --overwrite" in refused("score", "real", "good", "--report=report")
    assert "is a file" in refused("score", "real", "good", "--report=report/scores.tex/more")
    assert Path("report/scores.tex").read_text() == "edited"
    score("good", "--report=report", "--overwrite")
