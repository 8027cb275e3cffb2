"""Videos through a trained encoder or classifier."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mutoscope.clips import ClipSpec, Video, VideoIndex, VideoLoader
from mutoscope.clips.videos import Named
from mutoscope.devices import pick_device
from mutoscope.errors import UserError
from mutoscope.metrics.predictions import VideoMeans
from mutoscope.models import DiscriminatorKind, load_classifier, load_encoder
from mutoscope.text import console, printable


class Embedded(NamedTuple):
    paths: list[str]
    features: np.ndarray
    """`(videos, D)`, each of length 1."""
    skipped: dict[str, str]
    """The videos that are left out, each with its cause."""


class Classified(NamedTuple):
    paths: list[str]
    classes: list[str]
    scores: np.ndarray
    """`(videos, classes)`."""
    skipped: dict[str, str]

    @property
    def labels(self) -> list[str]:
        return [self.classes[label] for label in self.scores.argmax(1)]


@torch.no_grad()
def map_videos(
    videos: list[Video],
    spec: ClipSpec,
    of_clips: Callable[[Tensor], Tensor],
    of_mean: Callable[[Tensor], Tensor],
    device: torch.device,
) -> tuple[list[Video], np.ndarray, dict[str, str]]:
    """Return the videos that can be read, a row for each, and why the others can't.

    A video's row is `of_mean` of the mean of `of_clips`. Skipped videos are printed as they come.
    """
    means, skipped, row_of = VideoMeans(), {}, {video.name: row for row, video in enumerate(videos)}
    rows = np.empty(0)
    for part in VideoLoader(videos, spec):
        if complete := means.add(part._replace(clips=part.clips.to(device)), of_clips):
            row = of_mean(complete[0][None])[0].numpy()
            # Allocated at once: small arrays between the network's large ones would fragment the heap.
            rows = rows if len(rows) else np.empty((len(videos), len(row)), row.dtype)
            rows[row_of[part.video.name]] = row
        if part.notes:
            console.print(printable(f"{part.video.name}: {', '.join(part.notes)}"))
        if part.fault is not None:
            skipped[part.video.name] = part.fault
            if len(videos) > 1:
                console.print(printable(f"Skipping {part.video.name}: {part.fault}"))
    if not (usable := [video for video in videos if video.name not in skipped]):
        others = " Nor any other." if len(videos) > 1 else ""
        raise UserError(f"Can't use {videos[0].name}: {skipped[videos[0].name]}.{others}")
    return usable, rows[[row_of[video.name] for video in usable]] if skipped else rows, skipped


def embed_videos(
    run: str | Path,
    videos: Named,
    *,
    discriminator: DiscriminatorKind = "video",
    device: str = "auto",
    trust_code: bool = False,
) -> Embedded:
    """Return what `mutoscope embed` writes; its help describes the options. A video may be an array."""
    named, place = VideoIndex.named(videos).videos, pick_device(device)
    encoder = load_encoder(run, discriminator, trust_code).to(place)
    usable, features, skipped = map_videos(
        named, encoder.clip_spec, encoder.pooled, lambda mean: encoder.normalize(mean).float(), place
    )
    return Embedded([video.name for video in usable], features, skipped)


def classify_videos(run: str | Path, videos: Named, *, device: str = "auto", trust_code: bool = False) -> Classified:
    """Return what `mutoscope classify` prints; its help describes the options. A video may be an array."""
    named, place = VideoIndex.named(videos).videos, pick_device(device)
    network = load_classifier(run, trust_code).to(place)
    usable, scores, skipped = map_videos(named, network.encoder.clip_spec, network.clip_outputs, network.scores, place)
    return Classified([video.name for video in usable], network.classes, scores, skipped)
