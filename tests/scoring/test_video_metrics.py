import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from small_features import WIDTH, SmallFeatures
from torch import nn

from mutoscope.errors import UserError
from mutoscope.metrics import FeatureNetwork, FrechetVideoDistance, VideoInceptionScore
from mutoscope.metrics.frechet import frechet_distance, moments, standard_error
from mutoscope.metrics.i3d import I3D_NAME, cached_features, digest


def distance(real, fake, batch=1000, **options):
    metric = FrechetVideoDistance(width=real.shape[1], **options)
    for features, is_real in [(real, True), (fake, False)]:
        for part in features.split(batch):
            metric.update(features=part, real=is_real)
    return float(metric.compute())


@pytest.mark.parametrize(("correction", "expected"), [(1, 16 + (18**0.5 - 2**0.5) ** 2), (0, 16 + (3 - 1) ** 2)])
def test_one_dimension_by_hand(correction, expected):
    real, fake = torch.tensor([[0.0], [2]]), torch.tensor([[2.0], [8]])
    assert distance(real, fake, correction=correction) == pytest.approx(expected)


def test_streaming_gives_the_textbook_formula():
    real, fake = torch.randn(200, 6) @ torch.randn(6, 6), torch.randn(150, 6) @ torch.randn(6, 6) + 1
    a, b = (np.cov(side.numpy(), rowvar=False) for side in (real, fake))
    textbook = np.trace(a + b) - 2 * np.sqrt(np.linalg.eigvals(a @ b).real).sum()
    textbook += float((real.double().mean(0) - fake.double().mean(0)).square().sum())
    assert distance(real, fake, batch=7) == pytest.approx(textbook, rel=1e-9)


def test_far_fewer_clips_than_features_lose_no_digits():
    real = torch.randn(5, 400, dtype=torch.float64) + 20
    mean = real.mean(0)
    # Tripling every deviation moves no mean, and leaves (3 − 1)² times the total variance.
    assert distance(real, mean + 3 * (real - mean)) == pytest.approx(4 * float(real.var(0).sum()), rel=1e-10)


@given(st.integers(2, 80), st.sampled_from([0, 1e-6, 1, 1e3]), st.sampled_from([0, 30]))
def test_a_set_against_itself_is_zero_and_nothing_is_negative(count, scale, offset):
    features = torch.randn(count, 40) * torch.logspace(0, -2, 40) * scale + offset
    assert distance(features, features.flip(0), batch=3) == 0
    assert distance(features, features + 1e-7 * torch.randn_like(features)) >= 0


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        (torch.eye(4) * 1000, 4),
        (torch.ones(4, 4), 1),
        (torch.tensor([[0.75, 0.25], [0.25, 0.75]]).log(), math.exp(0.75 * math.log(1.5) + 0.25 * math.log(0.5))),
    ],
)
def test_inception_score_by_hand(logits, expected):
    metric = VideoInceptionScore(width=logits.shape[1])
    for row in logits.split(1):
        metric(features=row)
    assert float(metric.compute()) == pytest.approx(expected)


def test_clips_as_floats_as_bytes_and_as_features_score_alike():
    module, clips = SmallFeatures(), torch.randint(256, (2, 5, 4, 3, 2, 2), dtype=torch.uint8)
    metric = FrechetVideoDistance(network=module, width=WIDTH)
    metric.update(clips[0], real=True)
    metric.update(clips[0, :0], real=True)
    metric.update(clips[1] / 255, real=False)
    assert float(metric.compute()) == pytest.approx(distance(module(clips[0] / 255), module(clips[1] / 255)))


def test_what_is_done_to_its_owner_reaches_neither_state_nor_network():
    module, clips = nn.Sequential(SmallFeatures(), nn.Linear(WIDTH, 5), nn.Dropout()), torch.rand(2, 6, 4, 3, 2, 2)
    expected = distance(*map(module.eval(), clips))
    owner = nn.ModuleDict({"metric": FrechetVideoDistance(network=module.train(), width=5)})
    owner.metric.update(clips[0], real=True)
    owner.to(torch.bfloat16).half().train()
    with torch.autocast("cpu"):
        owner.metric.update(clips[1], real=False)
    assert float(owner.metric.compute()) == pytest.approx(expected, rel=1e-12)
    assert not owner.state_dict()
    assert not list(owner.parameters())


def test_the_switches_for_tf32_are_put_back():
    before = torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()
    FeatureNetwork(SmallFeatures())(torch.rand(1, 2, 3, 2, 2))
    assert (torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clips": torch.linspace(-1, 1, 48).view(1, 4, 3, 2, 2)}, "from -1 to 1"),
        ({"clips": torch.full((1, 4, 3, 2, 2), 255.0)}, "from 255 to 255"),
        ({"clips": torch.full((1, 4, 3, 2, 2), torch.nan)}, "from nan"),
        ({"clips": torch.zeros(1, 3, 16, 2, 2)}, r"\(batch, frames, 3, height, width\)"),
        ({"clips": torch.zeros(16, 3, 2, 2)}, r"not \(16, 3, 2, 2\)"),
        ({"features": torch.zeros(2, 7)}, r"\(batch, 12\)"),
        ({"features": torch.full((2, WIDTH), torch.inf)}, "infinite"),
        ({"features": torch.zeros(2, WIDTH), "real": None}, "real=True"),
        ({}, "clips or features"),
    ],
)
def test_wrong_input_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        FrechetVideoDistance(network=SmallFeatures(), width=WIDTH).update(**{"real": True, **arguments})


def test_too_few_clips_are_named():
    with pytest.raises(UserError, match="3 real and 1 fake"):
        distance(torch.randn(3, 2), torch.randn(1, 2))
    metric = VideoInceptionScore()
    metric.update(features=torch.zeros(1, 400))
    with pytest.raises(UserError, match="not 1"):
        metric.compute()


def test_features_are_cached_by_pixels_weights_and_version(tmp_path, monkeypatch):
    monkeypatch.setenv("MUTOSCOPE_CACHE", str(tmp_path))
    module, clips = SmallFeatures(), torch.randint(256, (4, 2, 3, 2, 2), dtype=torch.uint8)

    def passes(clips, sha256="first", name=I3D_NAME):
        expected, module.seen = module(clips / 255), 0
        torch.testing.assert_close(cached_features(FeatureNetwork(module, name, sha256), clips, "cpu"), expected)
        return module.seen

    assert [passes(clips[:3]), passes(clips.flip(0)), passes(clips)] == [3, 1, 0]
    next(tmp_path.rglob(digest(clips[0]))).write_bytes(b"damaged")
    assert [passes(clips), passes(clips, "second"), passes(clips, name="mine")] == [1, 4, 4]
    monkeypatch.setattr("mutoscope.metrics.i3d.FEATURES_VERSION", 0)
    assert [passes(clips), passes(clips)] == [4, 0]


def test_the_standard_error_is_the_scatter_over_fresh_videos():
    videos = torch.arange(30).repeat_interleave(6)

    def sample(shift):
        return torch.randn(30, 4)[videos] + 0.2 * torch.randn(len(videos), 4) + shift

    scatter = np.std([frechet_distance(moments(sample(0)), moments(sample(1))).item() for _ in range(400)])
    by_video = np.mean([standard_error(sample(0), videos, sample(1), videos) for _ in range(20)])
    by_clip = np.mean([standard_error(sample(0), None, sample(1), None) for _ in range(20)])
    assert by_video == pytest.approx(scatter, rel=0.2)
    assert by_clip < 0.6 * scatter
    assert standard_error(sample(0), videos % 3, sample(1), videos) is None


@pytest.mark.gpu
def test_the_state_follows_to_a_gpu():
    module, clips = SmallFeatures(), torch.rand(2, 20, 4, 3, 2, 2)
    expected = distance(*map(module, clips))
    metric = FrechetVideoDistance(network=module, width=WIDTH).to("cuda", torch.bfloat16)
    metric.update(clips[0].cuda(), real=True)
    metric.update(clips[1], real=False)
    assert (metric.real_moments.device.type, metric.real_moments.dtype) == ("cuda", torch.float64)
    assert float(metric.compute()) == pytest.approx(expected, rel=1e-4)
