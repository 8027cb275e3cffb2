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
from mutoscope.metrics.summaries import Summaries, feature_cache
from mutoscope.models import DiscriminatorKind, EncoderName, load_classifier, load_encoder
from mutoscope.nets import Classifier, Encoder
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
    outputs_of: Callable[[Tensor], Tensor],
    summaries: Summaries,
    device: torch.device,
    finish: Callable[[Tensor], Tensor] = lambda row: row,
) -> tuple[list[Video], np.ndarray, dict[str, str]]:
    """Return the videos that can be read, each one's finished summary, and why the others can't."""
    skipped, row_of, rows = {}, {video.name: row for row, video in enumerate(videos)}, np.empty(0)
    for part in VideoLoader(videos, spec, is_known=summaries.is_known):
        if summary := summaries.add(part._replace(clips=part.clips.to(device)), outputs_of):
            row = finish(torch.from_numpy(summary.rows))[0].numpy()
            # Allocated at once: small arrays between the network's large ones would fragment the heap.
            rows = rows if len(rows) else np.empty((len(videos), len(row)), row.dtype)
            rows[row_of[part.video.name]] = row
            if summary.notes:
                console.print(printable(f"{part.video.name}: {', '.join(summary.notes)}"))
        if part.fault is not None:
            skipped[part.video.name] = part.fault
            if len(videos) > 1:
                console.print(printable(f"Skipping {part.video.name}: {part.fault}"))
    if not (usable := [video for video in videos if video.name not in skipped]):
        others = " Nor any other." if len(videos) > 1 else ""
        raise UserError(f"Can't use {videos[0].name}: {skipped[videos[0].name]}.{others}")
    return usable, rows[[row_of[video.name] for video in usable]] if skipped else rows, skipped


def embed_index(encoder: Encoder, videos: list[Video], device: str = "auto") -> Embedded:
    place, spec = pick_device(device), encoder.clip_spec
    dtype = encoder.dtype_on(place)
    summaries = Summaries(encoder.embeddings, dtype, feature_cache(encoder, spec, dtype))
    usable, features, skipped = map_videos(videos, spec, encoder.to(place).pooled, summaries, place)
    return Embedded([video.name for video in usable], features, skipped)


def classify_index(
    classifier: Classifier, videos: list[Video], device: torch.device
) -> tuple[list[Video], np.ndarray, dict[str, str]]:
    spec, dtype = classifier.encoder.clip_spec, classifier.encoder.dtype_on(device)
    summaries = Summaries(classifier.to(device).summarise, dtype)
    return map_videos(
        videos, spec, classifier.clip_outputs, summaries, device, lambda row: classifier.scores(row.double())
    )


def embed_videos(
    run: EncoderName,
    videos: Named,
    *,
    discriminator: DiscriminatorKind = "video",
    device: str = "auto",
    trust_code: bool = False,
) -> Embedded:
    """Return what `mutoscope embed` writes; its help describes the options. A video may be an array."""
    named = VideoIndex.named(videos).videos
    return embed_index(load_encoder(run, discriminator, trust_code).eval(), named, device)


def classify_videos(run: str | Path, videos: Named, *, device: str = "auto", trust_code: bool = False) -> Classified:
    """Return what `mutoscope classify` prints; its help describes the options. A video may be an array."""
    named, classifier = VideoIndex.named(videos).videos, load_classifier(run, trust_code)
    usable, scores, skipped = classify_index(classifier, named, pick_device(device))
    return Classified([video.name for video in usable], classifier.classes, scores, skipped)
