"""A pretext task's loss, and how often the task was solved."""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F


class Attempt(NamedTuple):
    loss: Tensor
    accuracy: Tensor


def classification(logits: Tensor, labels: Tensor) -> Attempt:
    """Equation 3 of SVGAN, `-log p(label)`, for logits `(B, classes)` and labels `(B,)`."""
    return Attempt(F.cross_entropy(logits.float(), labels), (logits.argmax(1) == labels).float().mean())
