"""What a score adds to the table of metrics: copies, appearance against motion, classes, and differences."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from mutoscope.clips.sources import Match
from mutoscope.inference.score_clips import ClipSet
from mutoscope.metrics.differences import frechet_differences, kernel_difference
from mutoscope.metrics.generation import ClipFeatures, Comparison, Result, distances


def frozen(clips: Tensor, numbers: Sequence[int]) -> Tensor:
    """Hold each clip's middle frame throughout."""
    return clips[:, clips.shape[1] // 2, None].expand_as(clips)


def frames_shuffled(clips: Tensor, numbers: Sequence[int]) -> Tensor:
    orders = (np.random.default_rng(number).permutation(clips.shape[1]).tolist() for number in numbers)
    return torch.stack([clip[order] for clip, order in zip(clips, orders, strict=True)])


def listed_copies(fake: ClipSet, sources: dict[int, Match]) -> list[Result]:
    """Return each copy with its source, the closest first."""
    return [
        {
            "clip": fake.name_of(number),
            "source": match.video.name,
            "frames": [match.times[0], match.times[-1]],
            "mirrored": match.mirrored,
            "correlation": match.likeness,
        }
        for number, match in closest_first(sources)
    ]


def closest_first(sources: dict[int, Match]) -> list[tuple[int, Match]]:
    return sorted(sources.items(), key=lambda item: -item[1].likeness)


def by_class(sets: Comparison, real_labels: list[str], fake_labels: list[str], is_i3d: bool) -> Result | None:
    """Return the distances within each real class, or None unless both sets lie in the same class folders."""
    if not all(real_labels) or not set(fake_labels) <= set(real_labels) or len(set(real_labels)) < 2:
        return None

    def of_class(clips: ClipFeatures, labels: list[str], label: str) -> ClipFeatures:
        chosen = torch.tensor([own == label for own in labels], device="cpu")
        videos = None if clips.videos is None else clips.videos[chosen]
        return clips._replace(features=clips.features[chosen], videos=videos)

    classes = {}
    for label in dict.fromkeys(real_labels):
        real, fake = of_class(sets.real, real_labels, label), of_class(sets.fake, fake_labels, label)
        counts = {"real_clips": len(real.features), "fake_clips": len(fake.features)}
        enough = min(counts.values()) >= 2
        classes[label] = counts | (distances(Comparison(real, fake, sets.correction), is_i3d) if enough else {})
    return classes


def differences(names: Sequence[str], models: Sequence[Comparison], distance_key: str) -> list[Result]:
    """Return each later model against each earlier one. KVD gives the verdict, since FVD's bias varies by model."""
    real = models[0].samples[0]
    fakes, pairs = [model.samples[1] for model in models], list(combinations(range(len(models)), 2))
    found = []
    for (first, second), frechet in zip(
        pairs, frechet_differences(real, fakes, pairs, models[0].correction), strict=True
    ):
        kernel = kernel_difference(real, fakes[first], fakes[second])
        both = {"kvd": kernel._asdict(), distance_key: frechet._asdict()}
        found.append({"model": names[second], "against": names[first], **both, "verdict": kernel.verdict})
    return found
