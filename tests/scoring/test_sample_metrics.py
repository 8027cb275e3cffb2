"""KVD, the neighbour metrics, differences and faults, against values that are worked out another way."""

from itertools import product

import numpy as np
import pytest
import torch
from small_features import WIDTH, SmallFeatures

from mutoscope.errors import UserError
from mutoscope.metrics import KernelVideoDistance, VideoCoverage, VideoDensity, VideoPrecision, VideoRecall
from mutoscope.metrics.base import Samples
from mutoscope.metrics.differences import frechet_differences, kernel_difference
from mutoscope.metrics.faults import fault_check, faults_of
from mutoscope.metrics.kernel import kernel_distance

FOUR = VideoPrecision, VideoRecall, VideoDensity, VideoCoverage


def measured(metric, real, fake, videos=None, **options):
    metric = metric(width=real.shape[1], **options)
    metric.update(features=real, real=True, videos=videos)
    for part in np.array_split(fake, 2):
        metric.update(features=part, real=False)
    return float(metric.compute())


def clustered(videos, each, shift=0.0):
    numbers = torch.arange(videos).repeat_interleave(each)
    return Samples.of(torch.randn(videos, 6)[numbers] * 0.96 + 0.28 * torch.randn(len(numbers), 6) + shift, numbers)


@pytest.mark.parametrize("videos", [None, [4, 4, 9, 9, 9, 2, 7]])
def test_kvd_is_the_direct_sum(videos, monkeypatch):
    monkeypatch.setattr("mutoscope.metrics.base.PAIRS_AT_ONCE", 15)
    real, fake = torch.randn(7, 3).double().numpy(), torch.randn(5, 3).double().numpy() + 1

    def mean(one, other, counts):
        pairs = product(range(len(one)), range(len(other)))
        return np.mean([(one[i] @ other[j] / 3 + 1) ** 3 for i, j in pairs if counts(i, j)])

    of = videos or range(7)
    within = mean(real, real, lambda i, j: of[i] != of[j]) + mean(fake, fake, lambda i, j: i != j)
    expected = within - 2 * mean(real, fake, lambda i, j: True)
    assert measured(KernelVideoDistance, real, fake, videos) == pytest.approx(expected, rel=1e-12)


def test_kvd_has_a_mean_of_zero_even_where_clips_share_videos():
    values = torch.tensor([kernel_distance(clustered(8, 4), clustered(20, 1)) for _ in range(500)])
    assert abs(values.mean()) < 3 * values.std() / len(values) ** 0.5


def test_the_neighbour_metrics_give_what_prdc_gives(monkeypatch):
    monkeypatch.setattr("mutoscope.metrics.base.PAIRS_AT_ONCE", 1000)
    random = np.random.RandomState(0)
    real, fake = random.randn(120, 8), random.randn(90, 8) * 0.8 + 0.6
    # prdc 0.2's compute_prdc(real, fake, nearest_k=5)
    assert [measured(metric, real, fake) for metric in FOUR] == pytest.approx([0.944444444, 0.35, 0.886666667, 0.6])


def test_neighbours_come_from_other_videos():
    real, fake = np.array([[0.0], [1], [10], [11]]), np.array([[4.0], [6], [30]])
    # The real radii are 1 among all clips, and 10, 9, 9, 10 among other videos. The generated ones are 2, 2, 24.
    assert [measured(metric, real, fake, k=1) for metric in FOUR] == [0, 0.5, 0, 0]
    assert [measured(metric, real, fake, [0, 0, 1, 1], k=1) for metric in FOUR] == [2 / 3, 0.5, 8 / 3, 1]


@pytest.mark.parametrize("kind", [KernelVideoDistance, VideoDensity])
def test_clips_may_be_arrays_and_a_metric_resets(kind):
    real, fake = torch.randint(256, (2, 8, 4, 3, 2, 2), dtype=torch.uint8)
    metric, values = kind(network=SmallFeatures(), width=WIDTH), []
    for given in (lambda clips: clips, lambda clips: clips.numpy() / 255, lambda clips: clips.movedim(2, -1).numpy()):
        metric.update(given(real), real=True)
        metric.update(given(fake), real=False)
        values.append(float(metric.compute()))
        metric.reset()
    assert values == pytest.approx([values[0]] * 3, rel=1e-3)
    metric.update(real, real=True)
    with pytest.raises(UserError, match="8 real and 0 fake"):
        metric.compute()
    with pytest.raises(UserError, match="each of the 8 clips"):
        metric.update(real, real=True, videos=[1])


@pytest.mark.parametrize("shifts", [(0, 0), (0.5, -0.5)])
def test_equally_good_models_are_seldom_told_apart(shifts):
    trials = [kernel_difference(clustered(14, 3), *(clustered(60, 1, shift) for shift in shifts)) for _ in range(200)]
    assert 0.01 <= np.mean([one.verdict != "not told apart" for one in trials]) <= 0.1


def test_a_difference_has_the_right_size_and_sign():
    real, good, bad = clustered(60, 2), clustered(90, 1), clustered(90, 1, 1.0)
    worse = kernel_difference(real, good, bad)
    assert worse.difference == pytest.approx(float(kernel_distance(real, bad) - kernel_distance(real, good)))
    assert (worse.verdict, kernel_difference(real, bad, good).verdict) == ("worse", "better")
    (frechet,) = frechet_differences(real, [good, bad], [(0, 1)])
    assert 0 < frechet.interval[0] < 6 < frechet.interval[1]  # six means, each 1 apart
    assert kernel_difference(clustered(3, 9), good, bad).verdict == "too few videos to tell"


@pytest.mark.parametrize("each", [1, 20])
def test_faults_are_named_however_many_clips_a_video_gives(each):
    def modes(videos, count):
        samples = clustered(videos, each)
        return samples._replace(features=samples.features + 20 * torch.eye(6)[samples.videos % count])

    def faults(fake):
        return faults_of({"copied": None, "fault_check": fault_check(modes(60, 6), Samples.of(fake))})

    assert faults(modes(36, 6).features) == []
    assert faults(modes(36, 2).features) == ["variety"]
    assert faults(modes(36, 6).features + 5) == ["quality"]
