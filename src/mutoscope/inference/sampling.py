"""Writing generated clips, a few at a time."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, repeat
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import to_unit
from mutoscope.clips import Video
from mutoscope.clips.reader import read_frames, resize
from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home, output_suffix, require_empty
from mutoscope.host import usable_cores
from mutoscope.inference.score_models import spec_tag
from mutoscope.media import ENCODINGS, holds_video, is_image, read_picture, write_tagged_array, write_video
from mutoscope.nets.gan import Latents, VideoGenerator, seeded_latents, stream
from mutoscope.text import track
from mutoscope.transforms.clips import per_sample
from mutoscope.viz.sheets import FPS, as_frames, grid

Mode = Literal["random", "grid", "appearance", "motion"]
PAGE_SIDE = 8
FRAMES_A_PASS = 256
MOST_FRAMES = 1_000_000


def _chunks(length: int, ids: range) -> list[range]:
    return [ids[start : start + length] for start in range(0, len(ids), length)]


def _interpolate(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    """Mix along an arc, so that a mix of two standard normal codes is standard normal too. A line would shrink it."""
    angle = per_sample(share.to(start), start) * math.pi / 2
    return angle.cos() * start + angle.sin() * end


def steered(generator: VideoGenerator, label: str | None, first_frame: str | Path | None) -> VideoGenerator:
    """Return the generator under the conditions that are given."""
    if label is not None:
        generator = generator.with_label(label)
    if first_frame is not None:
        path, spec = expand_home(first_frame), generator.clip_spec
        pixels = read_picture(path)[None] if is_image(path) and not holds_video(path) else None
        frame = next(read_frames(Video(path, pixels=pixels), spec))
        generator = generator.with_first_frame(to_unit(torch.tensor(resize(frame, spec))).movedim(-1, 0))
    return generator


@dataclass(frozen=True)
class Sampling:
    """`count` clips, which fill the rows of a grid in order."""

    generator: VideoGenerator
    count: int
    frames: int
    seed: int
    mode: Mode = "random"

    def __post_init__(self) -> None:
        require_at_least(1, count=self.count, frames=self.frames)
        if self.frames > MOST_FRAMES:
            raise UserError(f"frames can be at most {MOST_FRAMES:,}, not {self.frames:,}.")

    @property
    def columns(self) -> int:
        return min(math.ceil(math.sqrt(self.count)), PAGE_SIDE)

    def latents(self, ids: range) -> Latents:
        def codes(numbers: Tensor) -> Latents:
            return seeded_latents(self.generator, numbers.tolist(), self.seed, self.frames)

        rows, columns = torch.tensor(ids) // self.columns, torch.tensor(ids) % self.columns
        if self.mode == "random":
            return codes(torch.tensor(ids))
        if self.mode == "grid":
            return Latents(codes(rows).appearance, codes(columns).motion)
        start, end, share = codes(2 * rows), codes(2 * rows + 1), columns / max(self.columns - 1, 1)
        if self.mode == "appearance":
            return Latents(_interpolate(start.appearance, end.appearance, share), start.motion)
        return Latents(start.appearance, _interpolate(start.motion, end.motion, share))

    def write(self, out: str | Path, fps: float | None = None) -> Path:
        """Write a grid if `out` names a video file, and otherwise an `.npz` or a folder of lossless clips."""
        path, fps = expand_home(out), FPS if fps is None else fps
        spec = self.generator.clip_spec
        tag = spec_tag(replace(spec, frames=min(spec.frames, self.frames)))
        if output_suffix(out) == ".npz":
            clips = (clip for ids in track(self._passes(range(self.count)), "Sampling") for clip in self._clips(ids))
            write_tagged_array(path, chain.from_iterable(clips), (self.count, self.frames, *spec.size, 3), tag)
            return path
        if output_suffix(out) not in ("", *ENCODINGS):
            raise UserError(f"Can't write {path}: its name must end in one of {', '.join(ENCODINGS)}, .npz.")
        if output_suffix(out):
            write_video(path, track(self._pages(), "Sampling", self.frames * math.ceil(self.count / PAGE_SIDE**2)), fps)
            return path
        require_empty(path)
        digits = max(len(str(self.count - 1)), 5)
        with ThreadPoolExecutor(usable_cores()) as pool:
            for ids in track(self._passes(range(self.count)), "Sampling"):
                files = [path / f"{number:0{digits}}.mkv" for number in ids]
                list(pool.map(write_video, files, self._clips(ids), repeat(fps), repeat(tag)))
        return path

    def _passes(self, ids: range) -> list[range]:
        return _chunks(max(FRAMES_A_PASS // self.frames, 1), ids)

    def _time_steps(self, ids: range) -> Iterator[np.ndarray]:
        """Yield these clips a time step at a time, as `(B, H, W, 3)`."""
        for piece in stream(self.generator, self.latents(ids), self.frames):
            yield from as_frames(piece).swapaxes(0, 1)

    def _clips(self, ids: range) -> Iterable[Iterable[np.ndarray]]:
        """Return each clip's frames. A long clip has a pass to itself, and is never held whole."""
        steps = self._time_steps(ids)
        return [(frame for (frame,) in steps)] if len(ids) == 1 else np.stack(list(steps), 1)

    def _pages(self) -> Iterator[np.ndarray]:
        rows = min(math.ceil(self.count / self.columns), PAGE_SIDE)
        for page in _chunks(PAGE_SIDE**2, range(self.count)):
            for parts in zip(*map(self._time_steps, self._passes(page)), strict=True):
                yield grid(np.concatenate(parts), rows, self.columns)
