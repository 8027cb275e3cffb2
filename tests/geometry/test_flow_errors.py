"""The losses and the metric, against values worked out by hand."""

import math

import pytest
import torch

from mutoscope.batches import Estimate
from mutoscope.errors import UserError
from mutoscope.losses.flow import binned_cross_entropy, end_point, multi_scale, squared_end_point
from mutoscope.metrics import EndPointError
from mutoscope.nets import FlowNetS


def constant(x, y, *size):
    return torch.tensor([x, y]).float().view(1, 2, 1, 1).repeat(1, 1, *size)


@pytest.mark.parametrize(("distance", "power"), [(end_point, 1), (squared_end_point, 2)])
def test_scales_are_weighted_4_2_1_1_1(distance, power):
    (scales,) = FlowNetS(2).estimates(torch.rand(1, 2, 3, 64, 64), ["flow"])
    flows = [each._replace(flow=constant(3 * k + 3, 4 * k + 4, 16 >> k, 16 >> k)) for k, each in enumerate(scales)]
    expected = sum(weight * (5 * (k + 1)) ** power for k, weight in enumerate([4, 2, 1, 1, 1])) / 9
    assert multi_scale(flows, torch.zeros(1, 2, 64, 64), distance) == pytest.approx(expected)


@pytest.mark.parametrize("unknown", [math.nan, math.inf, 1.67e9])
def test_truth_is_averaged_over_its_known_area_alone(unknown):
    truth = torch.zeros(1, 2, 2, 5)  # the flow's last cell reaches past it
    truth[0, 0] = torch.tensor([[1, 3, 0, 0, 9], [5, 7, 0, 0, 0]])
    truth[0, 1, :, 2:4] = truth[0, 0, 1, 4] = unknown
    flow = torch.zeros(1, 2, 1, 3, requires_grad=True)
    loss = multi_scale([Estimate(flow, 2, 1)], truth)
    loss.backward()
    assert loss.item() == pytest.approx((4 * 4 + 1 * 9) / 5)
    assert flow.grad.flatten().tolist() == pytest.approx([-4 / 5, 0, -1 / 5, 0, 0, 0])


def test_a_batch_without_a_known_pixel_teaches_nothing():
    flow = torch.ones(1, 2, 2, 2, requires_grad=True)
    multi_scale([Estimate(flow, 4, 1)], torch.full((1, 2, 8, 8), math.nan)).backward()
    assert (flow.grad == 0).all()


def test_the_literal_cross_entropy():
    def spread(value):
        weights = [math.exp(-((value - 2 * k) ** 2) / (2 * 2**2 * 2)) for k in range(-8, 9)]
        return [weight / sum(weights) for weight in weights]

    expected = -4 * sum(
        p * math.log(q) for a, b in [(1, 2.5), (-3, 0)] for q, p in zip(spread(a), spread(b), strict=True)
    )
    assert binned_cross_entropy(constant(1, -3, 1, 1), constant(2.5, 0, 1, 1)) == pytest.approx(expected, rel=1e-4)


def test_the_metric_is_a_mean_over_known_pixels():
    metric, truth = EndPointError(), constant(3, 4, 2, 2)
    truth[0, 0, 0, 0], truth[0, 1, 0, 1] = math.nan, 1e10
    metric.update(torch.zeros(1, 2, 2, 2), truth)
    metric.update(constant(1, 0, 1, 3), constant(1, 1, 1, 3), valid=torch.tensor([[[True, False, False]]]))
    assert metric.compute() == pytest.approx((5 + 5 + 1) / 3)
    with pytest.raises(UserError, match=r"\(B, 2, H, W\)"):
        metric.update(torch.zeros(1, 4, 4, 2), torch.zeros(1, 4, 4, 2))
