"""What is wrong with a generator, judged against what real clips of other videos score."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutoscope.metrics.base import Samples
from mutoscope.metrics.neighbours import neighbourhoods

FEWEST_VIDEOS, MOST_VIDEOS, REPEATS = 20, 256, 8
# A model has a fault if it reaches less than this share of what real clips do.
LEAST_PRECISION, LEAST_COVERAGE = 0.6, 0.75
MOST_COPIED = 0.05  # beyond what the training videos' own clips score

FAULTS = {
    "copies": "It copies training videos, which flatters its other scores",
    "quality": "It lacks quality: many of its clips are unlike any real clip",
    "variety": "It lacks variety: many real clips are unlike any of its clips",
}


def fault_check(real: Samples, fake: Samples) -> dict[str, float] | None:
    """Return the model's precision and coverage, and those of real videos against others; None if videos are too few.

    Both change with the counts and with how many clips share a video, so here they are means over small sets of equal
    size, with one clip of each real video.
    """
    count = min(real.video_count, len(fake.videos), MOST_VIDEOS)
    if count < FEWEST_VIDEOS:
        return None
    random, half, model, itself = np.random.default_rng(0), min(real.video_count // 2, count), [], []
    for _ in range(REPEATS):
        reals, fakes = _one_a_video(real, random), torch.from_numpy(random.permutation(len(fake.videos))[:count])
        model.append(neighbourhoods(Samples.of(real.features[reals[:count]]), Samples.of(fake.features[fakes])))
        itself.append(neighbourhoods(Samples.of(real.features[reals[:half]]), Samples.of(real.features[reals[-half:]])))
    return {
        f"{prefix}{key}": fmean(getattr(score, key) for score in scores)
        for prefix, scores in (("", model), ("real_", itself))
        for key in ("precision", "coverage")
    }


def _one_a_video(samples: Samples, random: np.random.Generator) -> Tensor:
    order = random.permutation(len(samples.videos))
    firsts = np.unique(samples.videos.numpy()[order], return_index=True)[1]
    return torch.from_numpy(random.permutation(order[firsts]))


def faults_of(result: Mapping[str, Any]) -> list[str]:
    """Return the keys of `FAULTS` that a score shows."""
    found = []
    if result["copied"] is not None and result["copied"] > (result["copied_baseline"] or 0) + MOST_COPIED:
        found.append("copies")
    if check := result["fault_check"]:
        if check["precision"] < LEAST_PRECISION * check["real_precision"]:
            found.append("quality")  # unrealistic clips cover nothing, however varied they are
        elif check["coverage"] < LEAST_COVERAGE * check["real_coverage"]:
            found.append("variety")
    return found
