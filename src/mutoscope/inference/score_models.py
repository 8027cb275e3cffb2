"""The models of a score, and how their real clips are cut: once, and alike for all."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from mutoscope.clips import ClipSpec, Crop, VideoIndex, as_strides
from mutoscope.errors import UserError, require_at_least
from mutoscope.inference.protocols import ScoreProtocol
from mutoscope.media import read_tag
from mutoscope.models import load_generator
from mutoscope.nets.gan import VideoGenerator
from mutoscope.storage.networks import is_trained

STANDARD_FRAMES = 16
# A folder says nothing of how its model's training clips were cut. Its size is read from its videos.
FOLDER_SPEC = ClipSpec((1, 1), STANDARD_FRAMES)
TAGGED = ("size", "frames", "strides", "crop", "fps", "mirror")


class Model(NamedTuple):
    """A generator or its videos, and how its training clips were cut, if that is known."""

    name: str
    source: VideoGenerator | VideoIndex
    trained_on: ClipSpec | None


def spec_tag(spec: ClipSpec) -> str:
    """Return what `sample` puts into its files, so that they are scored as their run is."""
    return json.dumps({field: getattr(spec, field) for field in TAGGED})


def _tagged_spec(index: VideoIndex) -> ClipSpec | None:
    """Return the spec that `sample` left, if a few of the videos all have the same."""
    tag, *others = {read_tag(video.path) for video in index.videos[:: len(index.videos) // 8 + 1]} or {None}
    with suppress(ValueError, TypeError, LookupError, UserError):  # anyone may have written it
        spec = ClipSpec(**{field: json.loads(tag or "")[field] for field in TAGGED})
        if not others and all(type(number) is int for number in (*spec.size, spec.frames, *spec.strides)):
            return spec
    return None


def open_model(path: Path, others: Sequence[Path], device: torch.device, trust_code: bool) -> Model:
    if is_trained(path):
        generator = load_generator(path, trust_code).generator.to(device)
        return Model(str(path), generator, generator.clip_spec)
    index = videos_outside(path, others)
    return Model(str(path), index, _tagged_spec(index))


def videos_outside(folder: Path, others: Sequence[Path]) -> VideoIndex:
    """Index the videos in `folder`, without those of the `others` that lie inside it."""
    index = VideoIndex.under(folder)
    for inner in (other.resolve() for other in others if folder.resolve() in other.resolve().parents):
        in_array = f"{inner}#"  # the address of a clip in it
        paths = [video.path.resolve() for video in index.videos]
        index.videos = [
            video
            for video, path in zip(index.videos, paths, strict=True)
            if not path.is_relative_to(inner) and not str(path).startswith(in_array)
        ]
    return index


def clip_specs(
    rules: ScoreProtocol,
    models: Sequence[Model],
    frames: int | None,
    real_stride: int | Sequence[int] | None,
    fake_stride: int,
    crop: Crop | None,
    real_fps: float | None,
) -> tuple[ClipSpec, ClipSpec]:
    """Return the real and fake clips' specs: by the user's options, then the protocol, then the models' training."""
    if rules.real.convert and crop not in (None, "centre"):
        raise UserError("This protocol crops at the centre. Leave out --crop or --protocol.")
    known = {model.name: model.trained_on for model in models if model.trained_on and not rules.real.convert}

    def agreed(option: str, given: Any, read: Callable[[ClipSpec], Any]) -> Any:
        if given is not None:
            return given
        values = {name: read(spec) for name, spec in known.items()}
        if len(set(values.values())) > 1:
            each = ", ".join(f"{json.dumps(value)} for {name}" for name, value in values.items())
            raise UserError(f"The models learned from clips that were cut differently: {each}. Give one --{option}.")
        return next(iter(values.values()), read(FOLDER_SPEC))

    length = agreed("frames", frames, lambda spec: spec.frames)
    stride = rules.real.stride if real_stride is None else real_stride
    strides = as_strides(agreed("real_stride", stride, lambda spec: spec.strides))
    require_at_least(1, frames=length, real_stride=min(strides, default=0), fake_stride=fake_stride)
    real = replace(
        FOLDER_SPEC,
        frames=length,
        strides=strides,
        crop=agreed("crop", crop, lambda spec: spec.crop),
        fps=agreed("real_fps", real_fps, lambda spec: spec.fps),
        mirror=any(spec.mirror for spec in known.values()),
    )
    return real, ClipSpec(FOLDER_SPEC.size, length, (fake_stride,))
