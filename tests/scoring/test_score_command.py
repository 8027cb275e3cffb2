import csv
import io
import json
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest
import torch
from PIL import Image
from small_features import WIDTH, SmallFeatures, use_small_features
from tiny import TINY
from toy_gan import ToyGAN, toy_data, toy_trainer

from mutoscope.cli.generation import score as command
from mutoscope.clips import ClipSpec, VideoIndex
from mutoscope.inference.protocols import PROTOCOLS, crop_then_scale, scale_then_crop
from mutoscope.inference.score import score_videos
from mutoscope.inference.score_clips import select_clips
from mutoscope.media import write_video
from mutoscope.metrics import FrechetVideoDistance, VideoInceptionScore
from mutoscope.metrics.generation import METRICS, GenerationMetric
from mutoscope.modules.scoring import GenerationScoring


def noise(videos, frames=4, size=(8, 8)):
    return torch.randint(256, (videos, frames, *size, 3), dtype=torch.uint8).numpy()


def as_files(folder, videos):
    for number, video in enumerate(videos):
        write_video(f"{folder}/{number}.mkv", video, 25)
    return folder


def as_frames(folder, videos):
    for number, video in enumerate(videos):
        Path(f"{folder}/{number}").mkdir(parents=True)
        for time, frame in enumerate(video):
            Image.fromarray(frame).save(f"{folder}/{number}/{time}.png", compress_level=0)
    return folder


def in_memory(real, fake, correction=1):
    distance = FrechetVideoDistance(network=SmallFeatures(), width=WIDTH, correction=correction)
    inception = VideoInceptionScore(network=SmallFeatures(), width=WIDTH)
    real, fake = (torch.tensor(np.array(clips)).movedim(-1, 2) for clips in (real, fake))
    distance.update(real, real=True)
    distance.update(fake, real=False)
    inception.update(fake)
    return pytest.approx({"fvd": float(distance.compute()), "is": float(inception.compute())}, rel=1e-5)


def picked(result, keys="fvd is"):
    return {key: result[key] for key in keys.split()}


@pytest.fixture
def score(cli, monkeypatch):
    use_small_features(monkeypatch)
    return lambda *arguments: json.loads(cli("score", *arguments, "--json").out)


def test_files_frames_and_memory_score_the_same(score):
    real, fake = noise(7, 16), noise(5, 16) // 2
    from_files = score(as_files("a", real), as_files("b", fake))
    assert picked(from_files) == in_memory(real, fake)
    assert picked(score(as_frames("c", real), as_frames("d", fake))) == picked(from_files)
    assert picked(from_files, "real_clips fake_videos frames") == {"real_clips": 7, "fake_videos": 5, "frames": 16}


def test_gifs_that_hold_a_frame_or_freeze_wholly_are_scored(score):
    real, fake = noise(3, 16), noise(4, 16)[..., :1].repeat(3, -1)  # a palette holds every grey
    fake[1, 11:], fake[2, :9], fake[3] = fake[1, 11], fake[2, 0], fake[3, 0]
    Path("gifs").mkdir()
    for number, video in enumerate(fake):
        first, *others = map(Image.fromarray, video)
        first.save(f"gifs/{number}.gif", save_all=True, append_images=others, duration=80)
    assert [Image.open(f"gifs/{number}.gif").n_frames for number in range(4)] == [16, 12, 8, 1]
    result = score(as_files("a", real), "gifs")
    assert result["fake_clips"] == 4
    assert picked(result) == in_memory(real, fake)


@pytest.mark.parametrize("stored", [lambda clips: clips, lambda clips: np.moveaxis(clips, -1, 2) / 255])
def test_an_array_of_clips_scores_as_its_files_do_even_among_the_real_videos(score, stored):
    real, fake = noise(3, 16), noise(4, 16) // 2
    as_files("a", real)
    np.savez("a/samples.npz", stored(fake))
    assert picked(score("a", "a/samples.npz")) == in_memory(real, fake)


def test_a_new_row_of_metrics_is_computed_logged_and_printed(score, cli, request):
    METRICS.append(GenerationMetric("total", "All clips", lambda sets: len(sets.real.features) * 2.0, digits=1))
    request.addfinalizer(METRICS.pop)
    folder = as_files("a", noise(3, 16))
    assert score(folder, folder)["total"] == 6
    assert "All clips  6.0" in cli("score", folder, folder).out
    cli("fit", "-c", "svgan/mocogan", *TINY)
    with Path("run/metrics.csv").open() as file:
        assert {float(row["val/total"]) for row in csv.DictReader(file) if row["val/total"]} == {8}
    assert ["All", "clips", "8.0"] in map(str.split, cli("test", "-c", "run").out.splitlines())
    assert json.loads(Path("run/test.json").read_text())["total"] == 8


def test_overlapping_clips_at_their_own_strides_are_cut_rightly(score):
    (real,), (fake,) = noise(1, 12), noise(1, 30)
    result = score(as_files("a", [real]), as_files("b", [fake]), "--frames=4", "--real_stride=[2,3]", "--fake_stride=2")
    real_clips = [real[start::2][:4] for start in range(6)] + [real[start::3][:4] for start in range(3)]
    assert picked(result) == in_memory(real_clips, [fake[start::2][:4] for start in range(24)])
    assert picked(result, "real_clips real_videos standard_error") == {
        "real_clips": 9,
        "real_videos": 1,
        "standard_error": None,
    }


def test_a_folder_against_itself_is_zero_and_the_seed_decides_the_clips(score):
    real, fake, few = as_files("a", noise(9, 10)), as_files("b", noise(5)), ("--frames=4", "--clips=5")
    assert score(real, real, *few)["fvd"] == 0
    assert score(real, fake, *few) == score(real, fake, *few)
    assert score(real, fake, *few)["fvd"] != score(real, fake, *few, "--seed=1")["fvd"]


def test_real_frames_are_cropped_to_the_generated_shape(score):
    fake = noise(4, size=(6, 8))
    real = as_files("a", np.pad(fake, [(0, 0), (0, 0), (0, 0), (5, 5), (0, 0)]))
    assert picked(score(real, as_files("b", fake), "--frames=4"), "fvd real_size") == {"fvd": 0, "real_size": [6, 8]}
    assert score(real, "b", "--frames=4", "--crop=stretch")["fvd"] > 1


def test_the_floor_is_between_disjoint_videos_and_leaves_the_score_alone(score):
    arguments = as_files("a", [np.full((9, 8, 8, 3), grey, np.uint8) for grey in (0, 51)]), as_files("b", noise(3))
    result = score(*arguments, "--frames=4", "--clips=4", "--floor")
    assert result["floor"] == pytest.approx(WIDTH * (10 * 51 / 255) ** 2, rel=1e-5)
    assert result["floor_clips"] == [result["real_clips"], result["fake_clips"]] == [4, 3]
    assert picked(result) == picked(score(*arguments, "--frames=4", "--clips=4"))


def test_the_table_states_the_protocol_the_bias_and_what_was_skipped(score, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    real = as_files("a", [*noise(5), *noise(1, 3)])
    Path("a/[red].mp4").write_text("not a video")
    table = cli("score", real, as_files("b", [*noise(1, size=(4, 4)), *noise(4)]), "--frames=4").out
    for expected in ["FVD", "±", "5 clips of 5 videos, 8×8, stride 1", "seed 0", "biased upward on 5 clips"]:
        assert expected in table
    for expected in ["Skipped 2", "[red].mp4", "3 of the 4 frames", "only 5 of the 2,048", "brought to 8×8"]:
        assert expected in table


def test_the_callback_states_the_same_things():
    scoring, folder = GenerationScoring(network=SmallFeatures()), as_files("a", noise(2, 16))
    toy_trainer(scoring).validate(ToyGAN(), toy_data())
    assert list(scoring.result) == list(score_videos(folder, folder, network=SmallFeatures()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lost", "a"], "lost does not exist"),
        (["a", "empty"], "no videos in empty"),
        (["a", "a", "--frames=16"], "it has 5 of the 16 frames"),
        (["a", "a", "--clips=1"], "clips must be at least 2"),
        (["a", "a", "--real_stride=0"], "real_stride must be at least 1"),
        (["a", "a", "--frames=0"], "frames must be at least 1"),
        (["a", "a", "--floor"], "--floor needs two real videos"),
        (["a", "a", "--crop=face"], "no face was found"),
        (["a", "a", "--protocol=latte", "--crop=stretch"], "crops at the centre"),
        (["a", "a", "--device=abacus"], "abacus"),
    ],
)
def test_mistakes_are_named(arguments, message, score, refused):
    if "--crop=face" in arguments:
        pytest.importorskip("skimage")
    as_files("a", np.zeros_like(noise(1, 5)))
    Path("empty").mkdir()
    assert message in refused("score", "--frames=4", *arguments)


def test_without_weights_it_says_how_to_get_them(refused):
    assert "huggingface.co/Xiaodong/FVD_I3D" in refused("score", as_files("a", noise(2, 16)), "a")
    assert "lost.pt" in refused("score", "a", "a", "--weights=lost.pt")


def test_the_command_offers_every_protocol():
    assert get_args(get_type_hints(command)["protocol"]) == tuple(PROTOCOLS)


@pytest.mark.parametrize("size", [(240, 320), (301, 200)])
def test_published_protocols_convert_frames_as_torchvision_and_pillow_do(size):
    tv = pytest.importorskip("torchvision.transforms.functional")
    frame = noise(1, 1, size)[0, 0]
    image, lanczos = Image.fromarray(frame), tv.InterpolationMode.LANCZOS
    for convert, expected in [
        (scale_then_crop, tv.center_crop(tv.resize(image, 256, lanczos), 256)),
        (crop_then_scale, tv.resize(tv.center_crop(image, min(size)), 256, lanczos)),
    ]:
        expected.save(file := io.BytesIO(), "JPEG", q=95)
        assert np.array_equal(convert(frame), Image.open(file))


def test_published_protocols_choose_clips_as_their_projects_do():
    index = VideoIndex.under(Path(as_files("a", [*noise(1, 11), *noise(11, 12)])))

    def chosen(protocol, which, count):
        rule = getattr(PROTOCOLS[protocol], which)
        _, _, videos, clips, _ = select_clips(index, rule, ClipSpec(8, 4, rule.stride), count, seed=0)
        return [int(videos[clip.video].video.path.stem) for clip in clips], {clip.start for clip in clips}

    assert chosen("stylegan-v", "real", 4)[0] == [0, 1, 10, 11]
    assert chosen("stylegan-v", "fake", 4) == ([0, 1, 10, 11], {0})
    assert chosen("latte", "real", 99) == (list(range(1, 12)), {0, 1, 2})
    assert chosen("latte", "fake", 4)[0] not in ([0, 1, 10, 11], [0, 1, 2, 3])


def test_a_published_protocol_converts_once_and_divides_by_n(score):
    real, fake = noise(3, 2), noise(3, 3)
    converted = [[scale_then_crop(frame) for frame in video] for video in real]
    for folder in (as_files("a", real), as_frames("b", converted)):
        result = score(folder, as_files("c", fake), "--protocol=stylegan-v", "--frames=2")
        assert picked(result) == in_memory(converted, fake[:, :2], correction=0)
    assert any("not stylegan-v's fvd2048_16f" in note for note in result["notes"])


def test_a_score_says_when_it_guesses_the_stride_or_enlarges_the_real_videos():
    small, large = as_files("small", noise(3)), as_files("large", noise(3, size=(16, 16)))
    guessed, told = (
        " ".join(score_videos(*folders, clips=3, frames=2, real_stride=stride, network=SmallFeatures())["notes"])
        for folders, stride in (((small, large), None), ((large, small), 1))
    )
    for words in ("--real_stride", "enlarged to the generated ones' 16×16"):
        assert words in guessed
        assert words not in told
