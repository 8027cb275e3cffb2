"""FVD and IS of a folder of videos, or of a trained generator, against a folder of real videos."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torch import nn

from mutoscope.clips import ClipSpec, Crop, VideoIndex, as_strides
from mutoscope.devices import pick_device
from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home
from mutoscope.inference.protocols import PROTOCOLS, ProtocolName, Rule, ScoreProtocol
from mutoscope.inference.score_clips import (
    Selection,
    Size,
    features_of_generator,
    features_of_selection,
    select_clips,
    shuffled,
)
from mutoscope.metrics.generation import STANDARD_CLIPS, Result, score_result
from mutoscope.metrics.i3d import FeatureNetwork, Weights, feature_network
from mutoscope.models import load_generator
from mutoscope.seeds import derive_seed
from mutoscope.storage.networks import is_trained

STANDARD_FRAMES = 16
# A folder says nothing of how its model's training clips were cut. Its size is read from its videos.
FOLDER_SPEC = ClipSpec((1, 1), STANDARD_FRAMES)


def score_videos(
    real: str | Path,
    fake: str | Path,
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
) -> Result:
    """Return what `mutoscope score --json` prints; its help describes the options. `network` stands in for I3D.

    Real videos are resampled to `real_fps`: by default as the run's were in training, if they were.
    """
    real, fake = expand_home(real), expand_home(fake)
    require_at_least(2, clips=clips)
    if protocol not in PROTOCOLS:
        raise UserError(f"protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}.")
    if is_trained(real):
        raise UserError(f"{real} is a trained model. Give the real videos first, and the model second.")
    rules, place = PROTOCOLS[protocol], pick_device(device)
    real_index = _videos_outside(real, fake)
    generator = load_generator(fake, trust_code).generator.to(place) if is_trained(fake) else None
    trained_on = generator.clip_spec if generator else FOLDER_SPEC
    real_spec, fake_spec = _specs(rules, trained_on, frames, real_stride, fake_stride, crop, real_fps)
    fake_index = None if generator else _videos_outside(fake, real)
    network = feature_network(weights, network)
    network.require_frames(real_spec.frames)

    # Everything that can be refused comes before the network's first pass.
    reals = select_clips(real_index, rules.real, real_spec, clips, seed)
    fakes = fake_index and select_clips(fake_index, rules.fake, fake_spec, clips, seed)
    counts = len(reals.clips), len(fakes.clips) if fakes else clips
    halves = _select_halves(real_index, rules.real, real_spec, counts, seed) if floor else []
    notes = reals.notes + _departures(protocol, real_spec, fake_spec, clips, counts[1])
    if fakes and real_stride is None and not rules.real.stride and not rules.real.convert:
        notes.append("Real clips take every frame. If the model learnt from every n-th, give --real_stride n.")
    if real_spec.fps:
        notes.append(f"Real videos are resampled to {real_spec.fps:g} frames a second.")
    elif trained_on.fps:
        notes.append(f"The model learnt from videos at {trained_on.fps:g} frames a second; {protocol} resamples none.")

    if generator:
        size = generator.clip_spec.size
        fake_features = features_of_generator(generator, rules.fake, fake_spec, clips, seed, network)
    elif fakes:
        size, sizes_note = _commonest_size(fakes)
        fake_features = features_of_selection(fakes, size, network, place, "Generated clips")
        notes += fakes.notes + sizes_note
    if not rules.real.convert and all(min(video.size) < min(size) for video in reals.videos):
        notes.append(f"The real videos are enlarged to the generated ones' {size[0]}×{size[1]}, which blurs them.")
    return score_result(
        features_of_selection(reals, size, network, place, "Real clips"),
        fake_features,
        network,
        frames=real_spec.frames,
        crop=real_spec.crop,
        mirrored=real_spec.mirror,
        seed=seed,
        protocol=protocol,
        correction=rules.correction,
        halves=[features_of_selection(half, size, network, place, "Floor") for half in halves],
        notes=list(dict.fromkeys(notes)),
    )


def _videos_outside(folder: Path, other: Path) -> VideoIndex:
    """Index the videos in `folder`, without those of `other` if that lies inside it."""
    inner, index = other.resolve(), VideoIndex.under(folder)
    if folder.resolve() in inner.parents:
        in_array = f"{inner}#"  # the address of a clip in it
        paths = [video.path.resolve() for video in index.videos]
        index.videos = [
            video
            for video, path in zip(index.videos, paths, strict=True)
            if not path.is_relative_to(inner) and not str(path).startswith(in_array)
        ]
    return index


def _specs(
    rules: ScoreProtocol,
    trained_on: ClipSpec,
    frames: int | None,
    real_stride: int | Sequence[int] | None,
    fake_stride: int,
    crop: Crop | None,
    real_fps: float | None,
) -> tuple[ClipSpec, ClipSpec]:
    """Return the real and fake clips' specs: by the user's options, then the protocol, then the model's training."""
    if rules.real.convert:
        if crop not in (None, "centre"):
            raise UserError("This protocol crops at the centre. Leave out --crop or --protocol.")
        trained_on = FOLDER_SPEC
    frames = trained_on.frames if frames is None else frames
    strides = as_strides((rules.real.stride or trained_on.strides) if real_stride is None else real_stride)
    require_at_least(1, frames=frames, real_stride=min(strides, default=0), fake_stride=fake_stride)
    fps = trained_on.fps if real_fps is None else real_fps
    real = replace(trained_on, frames=frames, strides=strides, crop=crop or trained_on.crop, fps=fps)
    return real, ClipSpec(trained_on.size, frames, (fake_stride,))


def _select_halves(
    index: VideoIndex, rule: Rule, spec: ClipSpec, counts: tuple[int, int], seed: int
) -> list[Selection]:
    """Choose clips of two disjoint sets of videos, as many as the score has, so that the floor has the score's bias."""
    if len(index.videos) < 2:
        raise UserError(f"--floor needs two real videos or more, and {index.source} is one. Leave it out.")
    mixed, source = shuffled(index.videos, derive_seed(seed, "halves")), f"half of {index.source} (for --floor)"
    return [select_clips(VideoIndex(source, mixed[half::2]), rule, spec, counts[half], seed) for half in (0, 1)]


def _commonest_size(selection: Selection) -> tuple[Size, list[str]]:
    (size, _), *others = Counter(video.size for video in selection.videos).most_common()
    differ = others and not selection.rule.convert
    return size, [f"The generated videos differ in size; all are brought to {size[0]}×{size[1]}."] if differ else []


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
