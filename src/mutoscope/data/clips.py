"""Clips from any folder of videos, for training and for scoring."""

import inspect
import math
from collections import Counter
from dataclasses import replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from rich.filesize import decimal
from torch import Tensor

from mutoscope.batches import DataInfo, DataNeeds, LabelledBatch, ScoringBatch, to_unit
from mutoscope.clips import ClipSpec, Crop, Report, VideoIndex, as_size, as_strides, span
from mutoscope.clips.cache import Entry
from mutoscope.clips.offsets import count_offsets, distinct_clips
from mutoscope.clips.reader import too_short
from mutoscope.clips.shapes import MovingShapes
from mutoscope.clips.store import Frames, FrameStore, cache_videos, reading_notes
from mutoscope.data.base import StepDataModule, TrainingLoader, announce, optional_folder
from mutoscope.data.batching import ClipsByStep, ScoringLoader
from mutoscope.data.indexes import PublishedDataset
from mutoscope.data.labelled.tables import index_labelled
from mutoscope.errors import UserError, require_at_least
from mutoscope.media import Decoder, Reading, Skipped
from mutoscope.seeds import derive_seed
from mutoscope.text import counted, first_few, printable

VARIABLE, UNTIMED = "variable", "unknown"
MOST_CLIPS_A_VIDEO = 128  # which are in memory while it is decoded


class OpenVideos(NamedTuple):
    frames: Frames
    report: Report
    labels: list[str]


class ClipDataModule(StepDataModule):
    """Clips from a folder of videos, as float `(B, T, C, H, W)` in [0, 1]."""

    dataset: ClassVar[PublishedDataset | None] = None
    """A subclass's own way to find its videos."""

    def __init__(
        self,
        root: str | Path | None = None,
        size: int | tuple[int, int] = 64,
        frames: int = 16,
        stride: int | list[int] = 2,
        crop: Crop = "centre",
        mirror: bool = False,
        batch_size: int = 32,
        score_clips: int = 2048,
        num_workers: int | None = None,
        seed: int | None = None,
        fps: float | None = None,
        decoder: Decoder = "pyav",
        cached_clips: int | None = None,
        labels: str | Path | None = None,
        class_level: int | None = None,
    ) -> None:
        """Nothing is read until the videos are needed.

        Args:
            root: A folder that holds, at any depth, video files, GIFs, stacks, arrays, folders of frames or strips.
                Without one, the clips are built-in moving shapes. For a named dataset, its folder or the one above.
            size: The side of a frame in pixels, or its height and width.
            frames: Frames in a clip.
            stride: A clip takes every n-th frame. Given a list, as in [2,3], each clip picks one that fits its video.
            crop: How frames get that shape: their middle, all of them stretched, or one box a video around the face.
            mirror: Whether half of the clips, at random, are mirrored left to right.
            batch_size: Clips in a batch, on each device.
            score_clips: Real clips that a score is measured against, over all devices.
            num_workers: Threads that load training batches. By default none on the CPU; on a GPU, a dataset
                under 2 GB is held there, and a larger one gets up to eight. It never changes the batches.
            seed: Fixes which clips are sampled. By default, torch's seed at the time of construction.
            fps: Resample videos to this many frames a second, by timestamp, before the stride is applied.
                By default every frame is kept. Strips and folders of frames have no timestamps, and stay as they are.
            decoder: What decodes video files. decord comes with the extra mutoscope[decord], and reads fewer kinds.
            cached_clips: Train on only about this many clips, spread over the videos, so that time and disk space
                don't grow with the folder. By default every frame is cached, and a clip may start at any.
            labels: A table with the columns video and label, and optionally start and end. Only what it labels is
                used. Without one, a GAN that is steered by label takes its classes from the folders.
            class_level: Which folder names the class, if several may: from 1 below the root, or from -1 above a video.
        """
        super().__init__(root, batch_size, num_workers, seed)
        require_at_least(2, score_clips=score_clips, cached_clips=cached_clips)
        self.cached_clips, self.labels, self.class_level = cached_clips, optional_folder("labels", labels), class_level
        self.clip_spec = ClipSpec(as_size(size), frames, as_strides(stride), crop, fps, mirror)
        self.score_clips, self.decoder = score_clips, Reading(fps, decoder).decoder

    def connect(self, needs: DataNeeds) -> DataInfo:
        if needs.labels != self.needs.labels and self.labels is None:  # class folders may hold fewer videos
            for name in ("_index", "_opened"):
                vars(self).pop(name, None)
        info = super().connect(needs)._replace(clip_spec=self.clip_spec)
        return info._replace(classes=self._classes) if needs.labels else info

    @property
    def videos(self) -> Frames:
        """The usable videos. The first use fills the cache."""
        return self._opened.frames

    @property
    def report(self) -> Report:
        return self._opened.report

    def prepare_data(self) -> None:
        _ = self._opened

    def train_dataloader(self) -> TrainingLoader:
        rank, _ = self._rank_and_world_size()
        batches = ClipsByStep(self.videos, self._cached_spec, self.batch_size, self.seed, rank)
        if self.needs.labels:
            number_of = {name: number for number, name in enumerate(self._classes)}
            if unknown := sorted(set(self._opened.labels) - number_of.keys()):
                raise UserError(f"The GAN has no class {first_few(unknown)}. Fine-tune it, with --model.init_from.")
            batches.labels = np.array([number_of[label] for label in self._opened.labels], np.int64)
        return self._clip_loader(batches)

    def val_dataloader(self) -> ScoringLoader:
        return self._scoring_loader("validate")

    def test_dataloader(self) -> ScoringLoader:
        return self._scoring_loader("test")

    def on_after_batch_transfer(self, batch: Tensor | LabelledBatch | ScoringBatch, dataloader_idx: int = 0) -> Any:
        return to_unit(batch) if isinstance(batch, Tensor) else batch._replace(clips=to_unit(batch.clips))

    @property
    def _classes(self) -> list[str]:
        return self.needs.classes or sorted(set(self._opened.labels))

    def _scoring_loader(self, stage: str) -> ScoringLoader:
        if self.cached_clips:
            raise UserError("--data.cached_clips keeps too little of each video to score against. Leave it out.")
        seed = derive_seed(self.seed, "real clips", stage)
        clips = distinct_clips(self.videos.lengths, self.score_clips, self.clip_spec, seed)
        return ScoringLoader(self.videos, clips, self.clip_spec, self.batch_size, *self._rank_and_world_size())

    @cached_property
    def _index(self) -> VideoIndex | None:
        if self.labels and (self.dataset or self.root is None):
            raise UserError("--data.labels is for a folder of your own videos. Name it with --data.root.")
        if self.dataset is None and self.root is None:
            return None
        root = self.root or Path()
        if self.dataset:
            index = self.dataset.open(self.root)
        elif self.labels or self.needs.labels:
            index = index_labelled(root, self.labels, self.class_level, "unlabelled")
        else:
            index = VideoIndex.under(root)
        if (found := len(index.videos)) > (self.cached_clips or found):
            index.videos = [
                index.videos[place] for place in np.linspace(0, found - 1, self.cached_clips or 0, dtype=int)
            ]
            index.notes.append(f"These are an even choice of the {found:,} videos, as --data.cached_clips asks.")
        return index

    @property
    def _cached_spec(self) -> ClipSpec:
        if not (self.cached_clips and self._index and self._index.videos):
            return self.clip_spec
        each = min(math.ceil(self.cached_clips / len(self._index.videos)), MOST_CLIPS_A_VIDEO)
        return replace(self.clip_spec, per_video=each)

    @cached_property
    def _opened(self) -> OpenVideos:
        spec = self._cached_spec
        if self._index is not None:
            return open_videos(self._index, spec, self.decoder)
        # One frame to spare makes two clips a video, which is enough for a full score.
        shapes = MovingShapes(spec.size, span(spec.frames, spec.strides[-1]) + 1)
        clause, counts = _contents(shapes, spec)
        return OpenVideos(shapes, Report("Built-in moving shapes", [clause], counts=counts), shapes.labels)


def open_videos(index: VideoIndex, spec: ClipSpec, decoder: Decoder = "pyav") -> OpenVideos:
    """Cache the videos, name those that hold no clip, and stop if too few do."""
    index.require_videos()
    needed = spec.frames if spec.per_video else spec.span
    outcomes = list(zip(index.videos, cache_videos(index.videos, spec, decoder), strict=True))
    skipped = [outcome for _, outcome in outcomes if isinstance(outcome, Skipped)]
    cached = [(video.path, entry) for video, entry in outcomes if isinstance(entry, Entry)]
    index.require_most_usable(skipped, ", or use --data.crop centre" if spec.crop == "face" else "")
    if not (usable := [(path, entry) for path, entry in cached if entry.info["length"] >= needed]):
        length, longest = max((entry.info["length"], path) for path, entry in cached)
        remedy = "Lower --data.stride or --data.frames" + (", or raise --data.fps" if spec.fps else "")
        raise UserError(
            f"Every video in {index.source} is too short for {spec.frames} frames at stride {spec.stride}. "
            f"The longest is {printable(longest)}: {too_short(length, spec)}. {remedy}."
        )
    skipped += [Skipped(path, too_short(n, spec)) for path, entry in cached if (n := entry.info["length"]) < needed]
    store, notes = FrameStore([entry for _, entry in usable]), reading_notes(dict(usable))
    announce(index.skipped + skipped, notes, len(index.videos) + len(index.skipped))

    clause, counts = _contents(store, spec)
    rates = dict(Counter(_rate_name(entry.info["rate"]) for entry in store.entries).most_common())
    found, folder, size = [clause], store.entries[0].file.parent, sum(entry.bytes for _, entry in cached)
    if rates.keys() - {UNTIMED}:
        each = ", ".join(f"{rate} ({counted(count, 'video')})" for rate, count in rates.items())
        notes.append(f"Frames a second: {each}" + (f"; resampled to {spec.fps:g}" if spec.fps else ""))
    if spec.fps is None and (VARIABLE in rates or len(rates.keys() - {UNTIMED}) > 1):
        found.append("frame rates differ")
        notes.append("One stride gives clips of different speeds. --data.fps resamples every video to one rate.")
    if spec.fps and UNTIMED in rates:
        untimed = counted(rates[UNTIMED], "video")
        announce(
            [], [f"--data.fps leaves {untimed} unchanged: strips, arrays and folders of frames have no timestamps."]
        )
    counts |= {"cache_folder": folder, "cache_bytes": size, "frame_rates": rates, "fps": spec.fps}
    report = index.report(len(usable), found, skipped, [*notes, f"Cache: {folder}"], **counts)
    report.found.append(f"{decimal(size)} cached")
    labels = [video.label for video, entry in outcomes if isinstance(entry, Entry) and entry.info["length"] >= needed]
    return OpenVideos(store, report, labels)


def _contents(videos: Frames, spec: ClipSpec) -> tuple[str, dict[str, Any]]:
    count, frames = len(videos.lengths), int(videos.lengths.sum())
    clips = frames // spec.frames if spec.per_video else int(count_offsets(videos.lengths, spec).sum())
    clause = f"{counted(count, 'video')}, {frames:,} frames, {clips:,} distinct clips"
    return clause, {"videos": count, "frames": frames, "clips": clips}


def _rate_name(rate: tuple[float, bool] | None) -> str:
    """Return the rate to the nearest half, so that 29.97 and a phone's 30.02 count as one."""
    if rate is None:
        return UNTIMED
    fps, variable = rate
    return VARIABLE if variable else f"{round(fps * 2) / 2 or round(fps, 2):g}"


def with_defaults(**defaults: Any) -> Any:
    """Return `ClipDataModule`'s constructor with other defaults, whose options `--help` and YAML still see."""
    # This is `functools.partialmethod`, which jsonargparse can't read.
    signature = inspect.signature(ClipDataModule.__init__)
    signature = signature.replace(
        parameters=[p.replace(default=defaults.get(name, p.default)) for name, p in signature.parameters.items()]
    )

    @wraps(ClipDataModule.__init__)
    def construct(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        ClipDataModule.__init__(*given.args)

    construct.__signature__ = signature  # type: ignore[attr-defined]
    return construct
