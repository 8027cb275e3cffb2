"""Each loss against its equation, worked out with `math`."""

import math

import pytest
import torch

from mutoscope.losses.svgan import classification, contrastive, fake_loss, real_loss


def test_adversarial():
    logits = torch.tensor([[0.0], [math.log(3)]])  # D is 1/2 and 3/4
    assert real_loss(logits) == pytest.approx(-(math.log(1 / 2) + math.log(3 / 4)) / 2)
    assert fake_loss(logits) == pytest.approx(-(math.log(1 / 2) + math.log(1 / 4)) / 2)


def test_the_generators_loss_does_not_saturate():
    logits = torch.tensor([-200.0], requires_grad=True)
    real_loss(logits).backward()
    assert logits.grad == -1


def test_classification():
    loss, accuracy = classification(torch.tensor([[1.0, 2, 5], [6, 3, 1]]).log(), torch.tensor([2, 1]))
    assert loss == pytest.approx(-(math.log(5 / 8) + math.log(3 / 10)) / 2)
    assert accuracy == 0.5


@pytest.mark.parametrize("literal", [False, True])
def test_contrastive(literal):
    angles, temperature = [0.0, 1.5, 3.0, 0.3, 1.4, 2.0], 0.07  # views i and i + 3 are of one video
    expected = 0
    for i, angle in enumerate(angles):
        weights = {k: math.exp(math.cos(angle - other) / temperature) for k, other in enumerate(angles) if k != i}
        positive = weights[(i + 3) % 6]
        expected -= math.log(positive / (sum(weights.values()) - literal * positive)) / 6
    views = torch.tensor([[length * math.cos(a), length * math.sin(a)] for length, a in enumerate(angles, 1)])
    loss, accuracy = contrastive(views[:3], views[3:], temperature, literal)
    assert loss == pytest.approx(expected, rel=1e-5)
    assert accuracy == pytest.approx(5 / 6)  # the view at 2.0 is nearer to 1.5 than to its partner
