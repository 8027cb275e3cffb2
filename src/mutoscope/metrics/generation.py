"""The table of generation metrics, and a score together with its protocol."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from mutoscope.metrics.frechet import frechet_distance, moments, standard_error
from mutoscope.metrics.i3d import FeatureNetwork
from mutoscope.metrics.inception import VideoInceptionScore

STANDARD_CLIPS = 2048

type Result = dict[str, Any]


class ClipFeatures(NamedTuple):
    """The features of the real or the generated clips, and how those clips were cut. None means unknown."""

    features: Tensor
    """`(N, D)`, on the CPU."""
    videos: Tensor | None
    """`(N,)`: the number of the video that each clip is from."""
    size: tuple[int, int]
    strides: tuple[int, ...] | None


class Comparison(NamedTuple):
    """What a metric is computed from. Covariances are over N − `correction`."""

    real: ClipFeatures
    fake: ClipFeatures
    correction: int = 1


class GenerationMetric(NamedTuple):
    """A row of `METRICS`.

    Attributes:
        key: Its name in JSON, and after `val/` in a run's log.
        title: Its name in a table.
        compute: Gives its value.
        digits: How many decimals are printed.
    """

    key: str
    title: str
    compute: Callable[[Comparison], float]
    digits: int = 3


def _frechet(sets: Comparison) -> float:
    return float(frechet_distance(moments(sets.real.features), moments(sets.fake.features), sets.correction))


def _inception(sets: Comparison) -> float:
    metric = VideoInceptionScore(width=sets.fake.features.shape[1], sync_on_compute=False)
    metric.update(features=sets.fake.features)
    return float(metric.compute())


# `score`, `test` and validation all compute, log and print these, from one pass over the clips.
METRICS = [
    GenerationMetric("fvd", "FVD", _frechet, digits=2),
    GenerationMetric("is", "IS", _inception),
]
NOT_FVD = GenerationMetric("fd", "Fréchet distance", _frechet, digits=2)


def metrics_for(is_i3d: bool) -> list[GenerationMetric]:
    """Only I3D's distance is FVD."""
    return METRICS if is_i3d else [NOT_FVD, *METRICS[1:]]


def score_result(
    real: ClipFeatures,
    fake: ClipFeatures,
    network: FeatureNetwork,
    *,
    frames: int,
    crop: str | None,
    mirrored: bool | None,
    seed: int,
    protocol: str = "mutoscope",
    correction: int = 1,
    halves: Sequence[ClipFeatures] = (),
    notes: Sequence[str] = (),
) -> Result:
    """Return every metric, and all that is needed to repeat it. `halves` are two disjoint sets of real videos."""
    return {
        **{metric.key: metric.compute(Comparison(real, fake, correction)) for metric in metrics_for(network.is_i3d)},
        "standard_error": standard_error(real.features, real.videos, fake.features, fake.videos, correction),
        "floor": _frechet(Comparison(halves[0], halves[1], correction)) if halves else None,
        "floor_clips": [len(half.features) for half in halves] or None,
        "protocol": protocol,
        **_described("real", real),
        **_described("fake", fake),
        "frames": frames,
        "crop": crop,
        "mirrored": mirrored,
        "covariance_over": "N - 1" if correction else "N",
        "seed": seed,
        "network": network.name,
        "weights_sha256": network.sha256,
        "notes": [*notes, *_cautions(real, fake)],
    }


def _described(name: str, clips: ClipFeatures) -> Result:
    return {
        f"{name}_clips": len(clips.features),
        f"{name}_videos": None if clips.videos is None else len(clips.videos.unique()),
        f"{name}_size": list(clips.size),
        f"{name}_strides": None if clips.strides is None else list(clips.strides),
    }


def _cautions(real: ClipFeatures, fake: ClipFeatures) -> list[str]:
    cautions = []
    if (fewest := min(len(real.features), len(fake.features))) < STANDARD_CLIPS:
        cautions.append(
            f"The distance is biased upward on {fewest:,} clips, where {STANDARD_CLIPS:,} is the standard. "
            "Compare it only with scores on the same numbers of clips."
        )
    if real.videos is None:
        cautions.append("The real clips' videos are unknown. If clips share videos, the standard error is too small.")
    return cautions
