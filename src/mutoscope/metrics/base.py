"""The base classes of the metrics: float64 sums, and sums or stores of a frozen network's features."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from mutoscope.errors import UserError
from mutoscope.metrics.i3d import FeatureNetwork, Weights, feature_network
from mutoscope.nets.i3d import CLASSES

type Array = Tensor | np.ndarray

PAIRS_AT_ONCE = 2**22
UNKNOWN = -1


def as_tensor(values: Array) -> Tensor:
    """Return an array as a tensor. Clips in an array may also be `(B, T, H, W, 3)`, as files hold them."""
    if isinstance(values, Tensor):
        return values
    tensor = torch.from_numpy(np.array(values))
    return tensor.movedim(-1, 2) if tensor.ndim == 5 and tensor.shape[4] == 3 != tensor.shape[2] else tensor


class Samples(NamedTuple):
    """Features `(N, D)` in float64 on the CPU, and each one's video `(N,)`, numbered from 0 without gaps."""

    features: Tensor
    videos: Tensor

    @classmethod
    def of(cls, features: Tensor, videos: Tensor | None = None) -> Samples:
        """Where the videos are unknown, or there is only one, each clip counts as a video."""
        places = None if videos is None else videos.cpu().unique(return_inverse=True)[1]
        if places is None or not places.any():
            places = torch.arange(len(features), device="cpu")
        return cls(features.cpu().double(), places)

    @property
    def video_count(self) -> int:
        return int(self.videos.max()) + 1

    def groups(self, count: int) -> Tensor:
        """Return each clip's group. Videos are shuffled first: neighbours in a listing share a class or a subject."""
        return torch.from_numpy(np.random.default_rng(0).permutation(self.video_count))[self.videos] % count


def blocks(rows: Samples, columns: Samples) -> Iterator[slice]:
    """Yield the rows in parts, so that memory doesn't grow with the number of pairs."""
    step = max(PAIRS_AT_ONCE // len(columns.features), 1)
    return (slice(start, start + step) for start in range(0, len(rows.features), step))


class SummingMetric(Metric):
    """A metric whose state is float64 sums, which add up over ranks."""

    is_differentiable = False
    full_state_update = False

    def _add_sum(self, name: str, *shape: int) -> None:
        self.add_state(name, torch.zeros(shape, dtype=torch.float64, device="cpu"), dist_reduce_fx="sum")

    def _apply(self, fn: Callable, exclude_state: Sequence[str] = "") -> nn.Module:
        """Follow `.to` between devices but never to another type. MPS has no float64, so there the CPU serves."""
        device = fn(torch.empty(0, device=self.device)).device
        return super()._apply(lambda state: state.to("cpu" if device.type == "mps" else device), exclude_state)


class WholeSetMetric(SummingMetric):
    """A metric that means nothing for one batch."""

    def forward(self, *args: Any, **kwargs: Any) -> None:
        """The same as `update`."""
        self.update(*args, **kwargs)


class FeatureMetric(WholeSetMetric):
    """A metric of a network's features."""

    def __init__(
        self, weights: Weights, network: nn.Module | FeatureNetwork | None, width: int, **options: Any
    ) -> None:
        super().__init__(**options)
        self.width = width
        self._source = weights, network  # inside a tuple, a module isn't registered as a child

    @cached_property
    def network(self) -> FeatureNetwork:
        """Loaded at first use, so that precomputed features need no weights."""
        return feature_network(*self._source)

    def _features(self, clips: Array | None, features: Array | None) -> Tensor:
        """Return the features, computed or given, in float64 on the state's device."""
        if features is None and clips is not None:
            features = self.network(as_tensor(clips)) if len(clips) else torch.empty(0, self.width)
        elif features is None or clips is not None:
            raise UserError(f"{type(self).__name__}.update takes clips or features, one of the two.")
        features = as_tensor(features)
        if features.shape[1:] != (self.width,):
            raise UserError(
                f"Features must be (batch, {self.width}), not {tuple(features.shape)}. "
                f"For another network's, give {type(self).__name__} their width."
            )
        if not features.isfinite().all():
            raise UserError("Some features are NaN or infinite. Check the clips and the network that made them.")
        return features.detach().to(self.device).double()


class StoringMetric(FeatureMetric):
    """A metric of pairs of clips. It keeps every clip's features, with the number of its video in front."""

    real_rows: list[Tensor]
    fake_rows: list[Tensor]

    def __init__(
        self,
        weights: Weights = None,
        network: nn.Module | FeatureNetwork | None = None,
        width: int = CLASSES,
        **options: Any,
    ) -> None:
        super().__init__(weights, network, width, **options)
        self.add_state("real_rows", [], dist_reduce_fx="cat")
        self.add_state("fake_rows", [], dist_reduce_fx="cat")
        self.reset()

    def reset(self) -> None:
        super().reset()
        for rows in (self.real_rows, self.fake_rows):  # a rank that gets no clips must still offer this shape and type
            rows.append(torch.empty(0, self.width + 1, dtype=torch.float64, device=self.device))

    def update(
        self,
        clips: Array | None = None,
        real: bool | None = None,
        *,
        features: Array | None = None,
        videos: Array | Sequence[int] | None = None,
    ) -> None:
        """Add clips `(B, T, 3, H, W)`, float in [0, 1] or uint8, or else their `features`, as real or fake.

        `videos` numbers the video that each is from, alike on all ranks. Without it, each is a video of its own.
        """
        if real is None:
            raise UserError(f"{type(self).__name__}.update needs real=True or real=False.")
        added = self._features(clips, features)
        numbers = added.new_full((len(added),), UNKNOWN) if videos is None else torch.as_tensor(videos).to(added)
        if numbers.shape != (len(added),) or (videos is not None and (numbers < 0).any()):
            raise UserError(f"videos must hold a number from 0 up for each of the {len(added)} clips.")
        (self.real_rows if real else self.fake_rows).append(torch.cat([numbers[:, None], added], 1))

    def _samples(self) -> tuple[Samples, Samples]:
        real, fake = (dim_zero_cat(rows).cpu() for rows in (self.real_rows, self.fake_rows))
        if min(len(real), len(fake)) < 2:
            counts = f"not {len(real)} real and {len(fake)} fake"
            raise UserError(f"{type(self).__name__} needs 2 or more clips of each kind, {counts}.")

        def samples(rows: Tensor) -> Samples:
            own = UNKNOWN - torch.arange(len(rows), device="cpu")
            return Samples.of(rows[:, 1:], rows[:, 0].long().where(rows[:, 0] != UNKNOWN, own))

        return samples(real), samples(fake)
