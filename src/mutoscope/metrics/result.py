"""A score together with its protocol, as plain data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from mutoscope.metrics.features import FeatureNetwork
from mutoscope.metrics.frechet import frechet_distance, moments
from mutoscope.metrics.inception import VideoInceptionScore
from mutoscope.metrics.spread import standard_error

STANDARD_CLIPS = 2048

Result = dict[str, Any]


class Side(NamedTuple):
    """The features of the real or the generated clips, and how those clips were cut. None means unknown."""

    features: Tensor
    """`(N, D)`, on the CPU."""
    videos: Tensor | None
    """`(N,)`: the number of the video that each clip is from."""
    size: tuple[int, int]
    strides: tuple[int, ...] | None


def distance_key(network: FeatureNetwork) -> str:
    """Only I3D's distance is FVD."""
    return "fvd" if network.is_i3d else "fd"


def score_result(
    real: Side,
    fake: Side,
    network: FeatureNetwork,
    *,
    frames: int,
    crop: str | None,
    mirrored: bool | None,
    seed: int,
    protocol: str = "mutoscope",
    correction: int = 1,
    halves: Sequence[Side] = (),
    notes: Sequence[str] = (),
) -> Result:
    """Both scores, and all that is needed to repeat them. `halves` are two disjoint sets of real videos."""

    def distance(first: Side, second: Side) -> float:
        return float(frechet_distance(moments(first.features), moments(second.features), correction))

    inception = VideoInceptionScore(width=fake.features.shape[1], sync_on_compute=False)
    inception.update(features=fake.features)
    return {
        distance_key(network): distance(real, fake),
        "standard_error": standard_error(real.features, real.videos, fake.features, fake.videos, correction),
        "is": float(inception.compute()),
        "floor": distance(*halves) if halves else None,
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


def _described(name: str, side: Side) -> Result:
    return {
        f"{name}_clips": len(side.features),
        f"{name}_videos": None if side.videos is None else len(side.videos.unique()),
        f"{name}_size": list(side.size),
        f"{name}_strides": None if side.strides is None else list(side.strides),
    }


def _cautions(real: Side, fake: Side) -> list[str]:
    cautions = []
    if (fewest := min(len(real.features), len(fake.features))) < STANDARD_CLIPS:
        cautions.append(
            f"The distance is biased upward on {fewest:,} clips, where {STANDARD_CLIPS:,} is the standard. "
            "Compare it only with scores on the same numbers of clips."
        )
    if real.videos is None:
        cautions.append("The real clips' videos are unknown. If clips share videos, the standard error is too small.")
    return cautions
