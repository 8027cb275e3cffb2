"""The score of generated videos, or of trained generators, against real videos."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from mutoscope.clips import ClipSpec, Crop, VideoIndex
from mutoscope.clips.copies import SIDE
from mutoscope.clips.sources import TrainingVideos
from mutoscope.devices import pick_device
from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home
from mutoscope.inference import score_analysis as analysis
from mutoscope.inference.protocols import PROTOCOLS, ProtocolName, ScoreProtocol
from mutoscope.inference.score_clips import (
    ClipSet,
    GeneratedClips,
    Selection,
    Size,
    StoredClips,
    select_clips,
    shuffled,
)
from mutoscope.inference.score_models import STANDARD_FRAMES, Model, clip_specs, open_model, videos_outside
from mutoscope.inference.score_report import Scored, reporting, write_report
from mutoscope.metrics.encoded import encoder_features
from mutoscope.metrics.generation import STANDARD_CLIPS, Comparison, Result, distances, metrics_for, score_result
from mutoscope.metrics.i3d import FeatureNetwork, Weights, feature_network
from mutoscope.models import EncoderName, load_encoder
from mutoscope.nets.gan import VideoGenerator
from mutoscope.seeds import derive_seed
from mutoscope.storage.networks import is_trained
from mutoscope.text import first_few, printable


def score_videos(
    real: str | Path,
    fake: str | Path | Sequence[str | Path],
    *,
    clips: int = STANDARD_CLIPS,
    frames: int | None = None,
    real_stride: int | Sequence[int] | None = None,
    fake_stride: int = 1,
    crop: Crop | None = None,
    protocol: ProtocolName = "mutoscope",
    floor: bool = False,
    seed: int = 0,
    weights: Weights = None,
    network: nn.Module | FeatureNetwork | None = None,
    device: str = "auto",
    trust_code: bool = False,
    real_fps: float | None = None,
    train: str | Path | None = None,
    copies: bool = True,
    motion: bool = False,
    features: EncoderName | None = None,
    report: str | Path | None = None,
    overwrite: bool = False,
) -> Result:
    """Return what `mutoscope score --json` prints; its help describes the options. `network` stands in for I3D.

    Real videos are resampled to `real_fps`: by default as the run's were in training, if they were.
    """
    real, fakes = expand_home(real), list(map(expand_home, [fake] if isinstance(fake, str | Path) else fake))
    require_at_least(2, clips=clips)
    if protocol not in PROTOCOLS:
        raise UserError(f"protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}.")
    if is_trained(real):
        raise UserError(f"{real} is a trained model. Give the real videos first, and the model second.")
    if not fakes:
        raise UserError("There is no model to score. Name one or more.")
    if train is not None and not copies:
        raise UserError("--train names the videos to look for copies in. Leave out that or --no_copies.")
    rules, place = PROTOCOLS[protocol], pick_device(device)

    with reporting(report, overwrite) as folder:
        # Everything that can be refused comes before the network's first pass.
        index = videos_outside(real, fakes)
        models = [open_model(path, [real, *fakes], place, trust_code) for path in fakes]
        real_spec, fake_spec = clip_specs(rules, models, frames, real_stride, fake_stride, crop, real_fps)
        network = _network(weights, network, features, trust_code)
        network.require_frames(real_spec.frames)
        training = index if train is None else videos_outside(expand_home(train), fakes)
        training.require_videos()
        chosen = _choose(index, models, rules, real_spec, fake_spec, clips, floor, seed)
        notes = chosen.notes + _departures(protocol, real_spec, fake_spec, clips, len(chosen.fakes[0]))
        notes += _cutting_notes(protocol, models, real_spec, real_stride)
        searched = TrainingVideos(training, chosen.fakes[0].spec.size, real_spec.crop) if copies else None
        if searched and train is not None and searched.skipped:
            causes = printable(first_few(searched.skipped))
            notes.append(f"Skipped {len(searched.skipped):,} of the videos in {training.source}: {causes}.")

        scored = _score(chosen, searched, network, place, motion, protocol, seed, notes)
        result = scored[0].result
        if len(models) > 1:
            names, key = [model.name for model in models], metrics_for(network.is_i3d)[0].key
            result = {
                "models": [{"model": one.name} | one.result for one in scored],
                "differences": analysis.differences(names, [one.sets for one in scored], key),
            }
        if folder:
            write_report(folder, result, chosen.real, scored)
    return result


def _network(
    weights: Weights, network: nn.Module | FeatureNetwork | None, features: EncoderName | None, trust_code: bool
) -> FeatureNetwork:
    if features is None:
        return feature_network(weights, network)
    if weights is not None or network is not None:
        raise UserError("--features takes the place of I3D. Leave out that or --weights.")
    encoder = load_encoder(features, trust_code=trust_code)
    return encoder_features(encoder, str(features) if isinstance(features, str | Path) else type(encoder).__name__)


@dataclass
class Chosen:
    """The clips of a score. Every model has as many, and the floor's halves have the same two counts."""

    real: StoredClips
    fakes: list[ClipSet]
    halves: list[StoredClips]
    notes: list[str]


def _choose(
    index: VideoIndex,
    models: list[Model],
    rules: ScoreProtocol,
    real_spec: ClipSpec,
    fake_spec: ClipSpec,
    count: int,
    floor: bool,
    seed: int,
) -> Chosen:
    real = select_clips(index, rules.real, real_spec, count, seed)
    sources = [
        select_clips(source, rules.fake, fake_spec, count, seed) if isinstance(source, VideoIndex) else source
        for _, source, _ in models
    ]
    available = [len(source.clips) if isinstance(source, Selection) else count for source in sources]
    counts, halves, notes = [len(real.clips), min(available)], [], list(real.notes)
    if len(set(available)) > 1:
        notes.append(f"Every model is scored on {counts[1]:,} clips, as many as the one with the fewest has.")
    if floor:
        halves = _select_halves(index, rules, real_spec, counts, seed)
        if (possible := [len(half.clips) for half in halves]) != counts:
            notes.append(
                f"Halves of the real videos give only {possible[0]:,} and {possible[1]:,} clips, so with --floor the "
                f"score takes as many, in place of {counts[0]:,} and {counts[1]:,}."
            )
            counts = possible

    sizes = [_size_of(source, notes) for source in sources]
    size = min(sizes, key=lambda size: (math.prod(size), size))
    if len(set(sizes)) > 1 and not rules.real.convert:
        notes.append(f"The models differ in size; all are brought to the smallest, {size[0]}×{size[1]}.")
    if not rules.real.convert and all(min(video.size) < min(size) for video in real.videos):
        notes.append(f"The real videos are enlarged to the generated ones' {size[0]}×{size[1]}, which blurs them.")

    def stored(selection: Selection, index: VideoIndex, count: int, size: Size) -> StoredClips:
        if len(selection.clips) > count:
            selection = select_clips(index, selection.rule, selection.spec, count, seed)
        return StoredClips(index.source, selection, size)

    fakes: list[ClipSet] = []
    for (name, videos, _), source, own_size in zip(models, sources, sizes, strict=True):
        fake_size = own_size if rules.real.convert else size  # the published protocols leave it alone
        if isinstance(source, Selection):
            assert isinstance(videos, VideoIndex)
            fakes.append(stored(source, videos, counts[1], fake_size))
            fakes[-1].notes = source.notes
        else:
            fakes.append(GeneratedClips(name, source, rules.fake, fake_spec, fake_size, counts[1], seed))
    return Chosen(stored(real, index, counts[0], size), fakes, [StoredClips("", half, size) for half in halves], notes)


def _select_halves(
    index: VideoIndex, rules: ScoreProtocol, spec: ClipSpec, counts: list[int], seed: int
) -> list[Selection]:
    """Choose clips of two disjoint sets of videos, as many as the score has, so that the floor has the score's bias."""
    if len(index.videos) < 2:
        raise UserError(f"--floor needs two real videos or more, and {index.source} is one. Leave it out.")
    mixed, source = shuffled(index.videos, derive_seed(seed, "halves")), f"half of {index.source} (for --floor)"
    return [select_clips(VideoIndex(source, mixed[half::2]), rules.real, spec, counts[half], seed) for half in (0, 1)]


def _size_of(source: Selection | VideoGenerator, notes: list[str]) -> Size:
    """Return a model's size: that of most of its videos."""
    if not isinstance(source, Selection):
        return source.clip_spec.size
    (size, _), *others = Counter(video.size for video in source.videos).most_common()
    if others and not source.rule.convert:
        notes.append(f"The generated videos differ in size; all are brought to {size[0]}×{size[1]}.")
    return size


def _score(
    chosen: Chosen,
    training: TrainingVideos | None,
    network: FeatureNetwork,
    device: torch.device,
    motion: bool,
    protocol: str,
    seed: int,
    notes: list[str],
) -> list[Scored]:
    correction, spec = PROTOCOLS[protocol].correction, chosen.real.spec
    real = chosen.real.features(network, device, "Real clips")
    halves = [half.features(network, device, "Floor") for half in chosen.halves]
    if motion:
        still = chosen.real.features(network, device, "Real clips, frozen", analysis.frozen)
        mixed = chosen.real.features(network, device, "Real clips, shuffled", analysis.frames_shuffled)
    scored = []
    for fake in chosen.fakes:
        fingerprints = np.empty((len(fake), spec.frames, SIDE, SIDE), np.uint8) if training else None
        sets = Comparison(real, fake.features(network, device, "Generated clips", None, fingerprints), correction)
        sources = training.sources_of(fingerprints) if training and fingerprints is not None else {}
        result = score_result(
            sets,
            network,
            frames=spec.frames,
            crop=spec.crop,
            mirrored=spec.mirror,
            seed=seed,
            protocol=protocol,
            halves=halves,
            notes=list(dict.fromkeys(notes + fake.notes)),
            copied=training.summary(len(sources), len(fake), spec.frames) if training else None,
        )
        result["copies"] = analysis.listed_copies(fake, sources) if training else None
        result["by_class"] = analysis.by_class(sets, chosen.real.labels, fake.labels, network.is_i3d)
        if motion:
            frames = fake.features(network, device, "Generated clips, frozen", analysis.frozen)
            pairs = {"single_frames": (still, frames), "frozen": (real, still), "shuffled": (real, mixed)}
            result["motion"] = {
                name: distances(Comparison(*pair, correction), network.is_i3d) for name, pair in pairs.items()
            }
        scored.append(Scored(fake.name, fake, sets, sources, result))
    return scored


def _cutting_notes(
    protocol: str, models: list[Model], spec: ClipSpec, real_stride: int | Sequence[int] | None
) -> list[str]:
    notes, rule, known = [], PROTOCOLS[protocol].real, [model.trained_on for model in models if model.trained_on]
    if not known and real_stride is None and not rule.stride and not rule.convert:
        notes.append("Real clips take every frame. If the model learned from every n-th, give --real_stride n.")
    if spec.fps:
        notes.append(f"Real videos are resampled to {spec.fps:g} frames a second.")
    elif rates := [own.fps for own in known if own.fps]:
        notes.append(f"The model learned from videos at {rates[0]:g} frames a second; {protocol} resamples none.")
    return notes


def _departures(protocol: str, real: ClipSpec, fake: ClipSpec, clips: int, fake_clips: int) -> list[str]:
    """Return a note if the score departs from the published protocol that it is named after."""
    rules = PROTOCOLS[protocol]
    used = (clips, fake_clips, real.frames, real.strides, fake.strides, real.fps)
    published = (STANDARD_CLIPS, STANDARD_CLIPS, STANDARD_FRAMES, (rules.real.stride,), (rules.fake.stride,), None)
    if rules.real.convert is None or used == published:
        return []
    return [
        f"This is not {protocol}'s fvd2048_16f, which takes {STANDARD_CLIPS:,} generated clips of {STANDARD_FRAMES} "
        f"frames, with real clips at stride {rules.real.stride} and generated ones at {rules.fake.stride}."
    ]
