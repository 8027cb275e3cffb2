"""The table of generation metrics, and a score together with its protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from torch import Tensor

from mutoscope.metrics.base import Samples
from mutoscope.metrics.faults import fault_check, faults_of
from mutoscope.metrics.frechet import frechet_distance, moments, standard_error
from mutoscope.metrics.i3d import FeatureNetwork
from mutoscope.metrics.inception import VideoInceptionScore
from mutoscope.metrics.kernel import kernel_distance
from mutoscope.metrics.neighbours import Neighbourhoods, neighbourhoods, usable_neighbours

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


@dataclass(frozen=True)
class Comparison:
    """What a metric is computed from, and what several share. Covariances are over N − `correction`."""

    real: ClipFeatures
    fake: ClipFeatures
    correction: int = 1

    @cached_property
    def samples(self) -> tuple[Samples, Samples]:
        return Samples.of(self.real.features, self.real.videos), Samples.of(self.fake.features, self.fake.videos)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        return neighbourhoods(*self.samples)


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
    GenerationMetric("kvd", "KVD", lambda sets: float(kernel_distance(*sets.samples))),
    GenerationMetric("is", "IS", _inception),
    GenerationMetric("precision", "Precision", lambda sets: sets.neighbourhoods.precision),
    GenerationMetric("recall", "Recall", lambda sets: sets.neighbourhoods.recall),
    GenerationMetric("density", "Density", lambda sets: sets.neighbourhoods.density),
    GenerationMetric("coverage", "Coverage", lambda sets: sets.neighbourhoods.coverage),
]
NOT_FVD = GenerationMetric("fd", "Fréchet distance", _frechet, digits=2)
NOT_SEARCHED = dict.fromkeys(("copied", "copied_baseline", "copied_threshold", "train", "train_videos"))


def metrics_for(is_i3d: bool, gives_logits: bool = True) -> list[GenerationMetric]:
    """Return the metrics of a network's features, the two distances first. Only I3D's is FVD, and IS needs logits."""
    rows = METRICS if is_i3d else [NOT_FVD, METRICS[1]._replace(title="Kernel distance"), *METRICS[2:]]
    return [row for row in rows if gives_logits or row.key != "is"]


def distances(sets: Comparison, is_i3d: bool) -> dict[str, float]:
    return {metric.key: metric.compute(sets) for metric in metrics_for(is_i3d)[:2]}


def score_result(
    sets: Comparison,
    network: FeatureNetwork,
    *,
    frames: int,
    crop: str | None,
    mirrored: bool | None,
    seed: int,
    protocol: str = "mutoscope",
    halves: Sequence[ClipFeatures] = (),
    notes: Sequence[str] = (),
    copied: Result | None = None,
) -> Result:
    """Return every metric, and all that is needed to repeat it.

    `halves` are two disjoint sets of real videos, and `copied` is the `summary` of a search for copies.
    """
    real, fake, correction = sets.real, sets.fake, sets.correction
    result = {
        **{metric.key: metric.compute(sets) for metric in metrics_for(network.is_i3d, network.gives_logits)},
        **(copied or NOT_SEARCHED),
        "fault_check": fault_check(*sets.samples),
    }
    return result | {
        "faults": faults_of(result),
        "standard_error": standard_error(real.features, real.videos, fake.features, fake.videos, correction),
        "floor": _frechet(Comparison(halves[0], halves[1], correction)) if halves else None,
        "floor_clips": [len(half.features) for half in halves] or None,
        "neighbours": usable_neighbours(sets.samples[0]),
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
        "motion": None,
        "by_class": None,
        "copies": None,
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
            f"The Fréchet distance is biased upward on {fewest:,} clips, where {STANDARD_CLIPS:,} is the standard. "
            "Compare it only with scores on the same numbers of clips."
        )
    if real.videos is None:
        cautions.append("The real clips' videos are unknown. If clips share videos, the standard error is too small.")
    for name, clips in {"real": real, "generated": fake}.items():
        if clips.videos is not None and len(clips.videos.unique()) == 1:
            cautions.append(f"The {name} clips are all of one video, so their neighbours and KVD's pairs are too.")
    return cautions
