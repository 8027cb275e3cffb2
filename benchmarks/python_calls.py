"""mutoscope's side of the baseline's sampling and I3D workloads, through the Python interface."""

from functools import partial

import torch
from baseline import FRAMES, Step, main

from mutoscope.metrics import FrechetVideoDistance
from mutoscope.nets import G3ANGenerator, MoCoGANGenerator, VideoGenerator, generate


def sampling(kind: type[VideoGenerator], batch: int) -> Step:
    return partial(generate, kind(), range(batch), seed=0)


def i3d(batch: int) -> Step:
    return partial(FrechetVideoDistance().update, torch.rand(batch, FRAMES, 3, 224, 224), real=True)


if __name__ == "__main__":
    main(
        {
            "mocogan-sample": partial(sampling, MoCoGANGenerator),
            "g3an-sample": partial(sampling, G3ANGenerator),
            "i3d": i3d,
        }
    )
