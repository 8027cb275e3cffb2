import hashlib

import pytest
import torch

from mutoscope.errors import UserError
from mutoscope.metrics import FrechetVideoDistance, WeightsUnavailable, load_i3d
from mutoscope.nets.i3d import I3D


def test_the_published_answers_for_black_against_white(i3d_weights):
    fvd = FrechetVideoDistance(i3d_weights)
    # The second was published for a TorchScript port as 152.92. The reference gives 152.90.
    for frames, published in [(30, 151.39244), (16, 152.90)]:
        fvd.reset()
        fvd.update(torch.zeros(2, frames, 3, 64, 64), real=True)
        fvd.update(torch.ones(2, frames, 3, 64, 64), real=False)
        assert float(fvd.compute()) == pytest.approx(published, rel=1e-4)
    with pytest.raises(UserError, match="9 frames or more, not 8"):
        fvd.update(torch.zeros(2, 8, 3, 64, 64), real=True)


def test_weights_from_the_hub_or_the_environment_are_verified_once(i3d_weights, monkeypatch):
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda url, timeout: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repository, filename: str(i3d_weights))
    assert load_i3d().sha256 == hashlib.sha256(i3d_weights.read_bytes()).hexdigest()

    monkeypatch.delattr("huggingface_hub.hf_hub_download")
    monkeypatch.delattr(I3D, "forward")
    monkeypatch.setenv("MUTOSCOPE_I3D_WEIGHTS", str(i3d_weights))
    assert load_i3d().is_i3d


def test_other_weights_with_the_right_keys_are_refused(i3d_weights, tmp_path):
    weights = torch.load(i3d_weights)
    weights["logits.conv3d.weight"] *= 1.001
    torch.save(weights, tmp_path / "tuned.pt")
    with pytest.raises(UserError, match=r"tuned.pt is not FVD's network.* 151\.69"):
        load_i3d(tmp_path / "tuned.pt")


def test_without_the_hub_the_remedy_is_given():
    with pytest.raises(WeightsUnavailable, match=r"Xiaodong/FVD_I3D.*MUTOSCOPE_I3D_WEIGHTS"):
        load_i3d()


@pytest.mark.parametrize("content", [None, b"", b"<html>Sign in</html>", {"a": torch.ones(1)}, torch.nn.Linear(1, 1)])
def test_a_named_file_that_is_missing_or_wrong_is_never_passed_over(content, tmp_path, monkeypatch):
    path = tmp_path / "mine.pt"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        torch.save(content, path)
    monkeypatch.setenv("MUTOSCOPE_I3D_WEIGHTS", str(path))
    with pytest.raises(UserError, match=r"mine\.pt") as refusal:
        load_i3d()
    assert not isinstance(refusal.value, WeightsUnavailable)
