import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from miniatures import video_folder
from small_features import use_small_features
from tiny import TINY

from mutoscope import generate, load_generator, read_video
from mutoscope.cli.main import main
from mutoscope.inference.sampling import Sampling
from mutoscope.storage.formats import FORMAT


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    main(["fit", "-c", "svgan/quick", *TINY, "--trainer.limit_val_batches=0", f"--trainer.default_root_dir={folder}"])
    return folder


def clips_in(folder):
    return np.stack([read_video(path) for path in sorted(Path(folder).iterdir())])


@pytest.mark.parametrize(("count", "frames"), [(19, 16), (2, 300)])
def test_a_folder_holds_the_generators_own_clips(count, frames, trained, cli):
    cli("sample", trained, "--out", "clips", "--count", count, "--frames", frames, "--seed", 3)
    expected = generate(load_generator(trained).generator, range(count), 3, frames).movedim(2, -1).numpy() * 255
    np.testing.assert_allclose(clips_in("clips"), expected, rtol=0, atol=0.501)


@pytest.mark.parametrize("name", ["grid.gif", "grid.mp4"])
@pytest.mark.parametrize(("count", "shape"), [(5, (4, 66, 100, 3)), (70, (8, 270, 270, 3))])
def test_a_grid_shows_64_clips_at_a_time(name, count, shape, trained, cli):
    cli("sample", trained, "--out", name, "--count", count, "--frames", 4)
    assert read_video(name).shape == shape


def test_a_run_a_checkpoint_and_an_export_give_the_same_clips_and_score(trained, cli, monkeypatch):
    use_small_features(monkeypatch)
    cli("export", trained, "--out", "export")
    sources, real = [trained, trained / "checkpoints/best.ckpt", "export"], video_folder(Path("real"))
    for number, source in enumerate(sources):
        cli("sample", source, "--out", f"{number}.gif")
    cli("sample", trained, "--out", "other.gif", "--seed", 1)
    assert len({path.read_bytes() for path in Path().glob("?.gif")}) == 1
    assert Path("other.gif").read_bytes() != Path("0.gif").read_bytes()

    cli("sample", trained, "--out", "clips", "--count", 8)
    scores = [json.loads(cli("score", real, source, "--clips=8", "--json").out) for source in sources]
    cli("sample", trained, "--out", "clips.npz", "--count", 8)
    np.testing.assert_array_equal(np.load("clips.npz")["clips"], clips_in("clips"))
    assert scores[0] == scores[1] == scores[2]
    assert (scores[0]["real_strides"], scores[0]["real_size"]) == ([2], [32, 32])
    for files in ("clips", "clips.npz"):
        result = json.loads(cli("score", real, files, "--clips=8", "--json").out)
        for key in ("fvd", "kvd", "coverage", "real_strides"):
            assert result[key] == pytest.approx(scores[0][key], rel=1e-4)


def test_generated_clips_inside_the_real_folder_are_not_real(trained, cli, monkeypatch):
    use_small_features(monkeypatch)
    cli("sample", trained / "config.yaml", "--out", video_folder(Path("real")) / "generated", "--count", 4)
    result = json.loads(cli("score", "real", "real/generated", "--clips=9", "--json").out)
    assert (result["real_videos"], result["fake_videos"]) == (3, 4)


def test_what_rows_and_columns_share(trained):
    def codes(mode):
        latents = Sampling(load_generator(trained).generator, 9, 16, 0, mode).latents(range(9))
        return [code.flatten(1).unflatten(0, (3, 3)) for code in latents]

    def distinct(code):
        """Along a row, and down a column."""
        return len(code[0].unique(dim=0)), len(code[:, 0].unique(dim=0))

    assert list(map(distinct, codes("grid"))) == [(1, 3), (3, 1)]
    assert list(map(distinct, codes("appearance"))) == [(3, 3), (1, 3)]
    assert list(map(distinct, codes("motion"))) == [(1, 3), (3, 3)]
    start, middle, end = codes("appearance")[0][0]
    torch.testing.assert_close(middle, (start + end) / 2**0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sample nowhere --out a.gif", "nowhere is not a run folder"),
        ("sample run", "out"),
        ("sample run --out a.txt", ".gif, .mp4, .mkv"),
        ("sample run --out a.gif --count 0", "count must be at least 1"),
        ("sample run --out run", "not empty"),
        ("export run --out run", "not empty"),
        ("sample run/metrics.csv --out a.gif", "metrics.csv is damaged"),
        ("smaple", "Did you mean sample?"),
    ],
)
def test_mistakes_are_named(arguments, message, trained, refused):
    shutil.copytree(trained, "run")
    assert message in refused(*arguments.split())


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": FORMAT + 1}, "Upgrade mutoscope"), ({"network": {"class_path": "this.Generator"}}, "--trust_code")],
)
def test_an_export_from_the_future_or_with_foreign_code_is_refused(change, message, trained, cli, refused):
    cli("export", trained, "--out", "export")
    path = Path("export/network.json")
    path.write_text(json.dumps({"mutoscope": json.loads(path.read_text())["mutoscope"] | change}))
    assert message in refused("sample", "export", "--out", "a.gif")
