import contextlib
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from miniatures import encode
from pair_files import flo_bytes, flying_chairs, left_and_right
from PIL import Image

from mutoscope import FlyingChairsDataModule, PairDataModule, StereoFilmsDataModule, read_video
from mutoscope.data.pairs.datamodule import HeldOutLoader
from mutoscope.data.pairs.stored import held_out_of, open_chairs
from mutoscope.errors import UserError
from mutoscope.media import read_flow, write_flow


def first_batch(data, loader):
    return data.on_after_batch_transfer(next(iter(loader)))


def test_flo_files_both_ways():
    flow = np.arange(12.0).reshape(2, 3, 2)
    flow[1, 1] = 1e10
    Path("theirs.flo").write_bytes(flo_bytes(flow))
    read = read_flow("theirs.flo")
    np.testing.assert_array_equal(read, np.where(flow > 1e9, np.nan, flow))
    write_flow("ours.flo", read)
    assert Path("ours.flo").read_bytes() == flo_bytes(flow)


@given(start=st.sampled_from([b"", b"PIEH", b"PIEH\1\0\0\0\1\0\0\0"]), rest=st.binary(max_size=16))
def test_any_bytes_are_flow_or_are_refused(start, rest, tmp_path_factory):
    (path := tmp_path_factory.mktemp("flo") / "any.flo").write_bytes(start + rest)
    with contextlib.suppress(UserError):
        assert read_flow(path).nbytes + 12 == len(start + rest)


@pytest.mark.parametrize("root", [".", "FlyingChairs", "FlyingChairs/FlyingChairs_release/data"])
@pytest.mark.parametrize("saved", [b"1\n1\n2\n1\n2\n", b"\xef\xbb\xbf1\r\n1\r\n2 \r\n1\r\n2\r\n\r\n"])
def test_chairs_follow_the_official_split(root, saved):
    (flying_chairs(Path()) / "FlyingChairs_train_val.txt").write_bytes(saved)
    data = FlyingChairsDataModule(root, size=16)
    assert "3 pairs to train on, 2 for both validate and test; a partial copy" in data.report.summary()
    assert first_batch(data, data.val_dataloader())["flow"].flow[:, 0, 0, 0].tolist() == [3, 5]
    data.batch_size = 40
    assert set(next(iter(data.train_dataloader())).loaded["flow"].flow[:, 0, 0, 0].tolist()) == {1, 2, 4}


def test_a_copy_without_validation_pairs_never_scores_what_it_trains_on():
    chairs = open_chairs(flying_chairs(Path(), "111"), (16, 16))
    assert (chairs.training, chairs.validation) == ([1, 2], [3])


@pytest.mark.parametrize(
    ("saved", "message"), [("1\n\n2\n", "Line 2 of"), ("1\n", "none for sample 2"), (None, "missing")]
)
def test_a_bad_split_list_is_named(saved, message):
    path = flying_chairs(Path(), "12") / "FlyingChairs_train_val.txt"
    path.write_text(saved) if saved else path.unlink()
    with pytest.raises(UserError, match=message):
        open_chairs(Path(), (16, 16))


def test_missing_chairs_say_where_to_get_them():
    with pytest.raises(UserError, match=r"uni-freiburg\.de.*00001_"):
        FlyingChairsDataModule(".").prepare_data()


def test_real_files(test_data):
    assert np.isnan(read_flow(test_data / "flow/Middlebury/flow_gt.flo")).mean() == pytest.approx(0.016, abs=5e-4)
    assert open_chairs(test_data, (320, 448)).canvas == (384, 512)


def test_films_give_the_flow_from_left_to_right():
    data = StereoFilmsDataModule(left_and_right(Path()), size=32)
    _, flow = first_batch(data, data.val_dataloader())["disparity"]
    assert flow[0, 0].nanmedian(1).values[[10, 85]].tolist() == pytest.approx([-2.8, -9.2], abs=0.6)
    assert torch.equal(flow[0, 1].isnan(), flow[0, 0].isnan())


def test_one_small_film_leaves_the_others_whole():
    root = left_and_right(Path())
    for side in ("left", "right"):
        encode(root / side / "small.mkv", read_video(root / side / "0.mkv")[:, :64, :96])
    films = StereoFilmsDataModule(root, size=32).open("disparity")
    known = films.load([0, 7], None).flow[:, 0].isfinite()
    assert known.shape == (2, 96, 160)
    assert known[1].sum() == known[1, 16:80, 32:128].sum() > 3000
    assert len({*films.training, *films.validation, *films.test}) == len(films.training) + 4 == 8


def test_whole_films_are_held_out_or_else_their_ends():
    assert np.flatnonzero(held_out_of(np.arange(20).repeat(2))).tolist() == [8, 9, 28, 29]
    assert np.flatnonzero(held_out_of(np.repeat([0, 3, 4], [20, 1, 2]))).tolist() == [18, 19, 22]


def test_rendered_batches_depend_on_the_seed_and_held_out_ones_on_nothing():
    def batches(seed, workers=0):
        data = PairDataModule(size=(16, 24), batch_size=2, seed=seed, num_workers=workers)
        return [first_batch(data, loader)["flow"].images for loader in (data.train_dataloader(), data.val_dataloader())]

    state = torch.get_rng_state()
    one, again, other = batches(1), batches(1, workers=1), batches(2)
    assert one[0].shape == (2, 2, 3, 16, 24)
    assert [torch.equal(one[0], again[0]), torch.equal(one[0], other[0]), torch.equal(one[1], other[1])] == [1, 0, 1]
    assert torch.equal(torch.get_rng_state(), state)


def test_textures_come_from_images_and_videos(capsys):
    encode(Path("own/deep/clip.mkv"), np.full((12, 8, 8, 3), (0, 255, 0), np.uint8))
    Image.new("RGB", (30, 20), "red").save("own/photo.JPG")
    Path("own/broken.png").write_bytes(b"no")
    textures = PairDataModule("own").open("flow").textures
    assert sorted(textures.mean((2, 3)).round().tolist()) == [[0, 1, 0], [0, 1, 0], [1, 0, 0]]
    assert "broken.png" in capsys.readouterr().err


def test_ranks_share_out_the_held_out_pairs():
    sources = {"flow": open_chairs(flying_chairs(Path(), "122222"), (16, 16))}
    shares = [list(HeldOutLoader(sources, False, 9, 2, rank, 2)) for rank in (0, 1)]
    found = [
        [pairs.flow[:, 0, 0, 0].tolist() for pairs in batch.loaded.values()] for share in shares for batch in share
    ]
    assert found == [[[2, 3]], [[6]], [[4, 5]], []]
