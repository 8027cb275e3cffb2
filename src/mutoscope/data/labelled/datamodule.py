"""Videos in class folders, for `ActionFinetuneModule` and `SceneProbeModule`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import mode
from typing import Any, ClassVar

import numpy as np

from mutoscope.batches import DataInfo, DataNeeds, LabelledBatch, to_unit
from mutoscope.clips import Clip, ClipSpec, Crop, Report, Video, VideoIndex, VideoLoader, VideoPart, as_size
from mutoscope.clips.cache import Entry
from mutoscope.clips.copies import COPIES_OF
from mutoscope.clips.reader import Cut
from mutoscope.clips.store import FrameStore, cache_videos, cut_stored, reading_notes
from mutoscope.clips.videos import timed_rate
from mutoscope.data.base import StepDataModule, TrainingLoader, announce, optional_folder
from mutoscope.data.batching import ClipsByStep
from mutoscope.data.indexes import PublishedDataset
from mutoscope.data.labelled.groups import assign_groups, join_copies
from mutoscope.data.labelled.splits import SEEN, SPLITS, Splits, SplitSettings
from mutoscope.data.labelled.tables import Gaps, index_labelled
from mutoscope.errors import UserError, require_at_least
from mutoscope.media import Decoder, Reading, Skipped
from mutoscope.media.reading import HIGHEST_FPS, LOWEST_FPS
from mutoscope.text import counted

PAPERS_CLIPS = ClipSpec((224, 224), frames=2, per_video=25, augmentable=True)
LARGEST_SIZE, MOST_SAMPLES, RATES_SAMPLED = 2048, 10_000, 200


class LabelledDataModule(StepDataModule):
    """Videos in class folders, or labelled by a table. For fine-tuning they are split; the probe gets them all.

    Args:
        root: Holds the class folders, directly or in folders called train, val and test.
            For a named dataset, its folder or the one above.
        groups: Videos of one person or recording, which stay in one split: a CSV file of videos and groups, or a
            regular expression to find in each file's name, such as '^([a-z]+)_'.
        class_level: Which folder names the class, if there are several: 1 is the first below root, -1 the last.
        split: The number of an official split, or of one that is made here.
        test_share: How much of each class is set aside to test on, where no split is given.
        validation_share: How much of the rest chooses the best checkpoint: 0.15, or none of an official split.
        size: The size of square frames, or their height and width: by default, what suits the encoder.
        gap: The stride, or how far apart a pair's or a clip's frames are: by default, what suits the encoder.
        crop: How frames become square: by default their middle, or a discriminator's own way.
        samples: Clips a video, spread evenly: by default 25 for fine-tuning, and all there are for the probe.
        reverse: Show every clip backwards.
        mirror: Mirror half of the training clips. That confuses classes which differ as left and right.
        fps: Resample every video to this frame rate: by default, the commonest among them.
        decoder: The library that decodes video files.
        batch_size: Training clips in a batch, on each device.
        num_workers: Threads that load training batches. By default none on the CPU; on a GPU, a dataset
            under 2 GB is held there, and a larger one gets up to eight. It never changes the batches.
        seed: Fixes which clips are sampled, and not the split. By default, torch's seed at the time of construction.
        labels: A table with the columns video and label, and perhaps group, split, start and end, in place of class
            folders. Without those, a labels.csv in root, or Kinetics' train.csv and val.csv, are found by themselves.
        gaps: What the time outside a recording's segments is: a class of its own, or merely unlabelled.
        join_copies: Keep videos that are re-encoded, trimmed or otherwise altered copies of each other in one group.
    """

    dataset: ClassVar[PublishedDataset | None] = None
    """A subclass's own way to find its videos, with their labels and any splits and groups."""

    def __init__(
        self,
        root: str | Path | None = None,
        groups: str | None = None,
        class_level: int | None = None,
        split: int = 1,
        test_share: float = 0.25,
        validation_share: float | None = None,
        size: int | tuple[int, int] | None = None,
        gap: int | None = None,
        crop: Crop | None = None,
        samples: int | None = None,
        reverse: bool = False,
        mirror: bool = False,
        fps: float | None = None,
        decoder: Decoder = "pyav",
        batch_size: int = 32,
        num_workers: int | None = None,
        seed: int | None = None,
        labels: str | Path | None = None,
        gaps: Gaps = "background",
        join_copies: bool = True,
    ) -> None:
        super().__init__(root, batch_size, num_workers, seed)
        shape = None if size is None else as_size(size)
        require_at_least(1, size=shape and min(shape), gap=gap, samples=samples)
        if max(shape or [0]) > LARGEST_SIZE or (samples or 0) > MOST_SAMPLES:
            raise UserError(f"size can be at most {LARGEST_SIZE:,}, and samples {MOST_SAMPLES:,}.")
        if not (0 < test_share < 1 and 0 <= (validation_share or 0) < 1):
            raise UserError("test_share must lie between 0 and 1, and so must validation_share, unless it is 0.")
        if class_level == 0 or groups == "":
            raise UserError("class_level can't be 0, nor groups empty. Give a value, or leave the option out.")
        self.groups, self.class_level = groups and str(groups), class_level
        self.split, self.test_share, self.validation_share = split, test_share, validation_share
        self.labels, self.gaps, self.join_copies = optional_folder("labels", labels), gaps, join_copies
        self.decoder = Reading(fps, decoder).decoder
        chosen = {"size": shape, "strides": gap, "crop": crop, "per_video": samples, "fps": fps}
        self._chosen: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
        self._chosen |= {"reverse": reverse, "mirror": mirror}
        self._cached: dict[ClipSpec, dict[str, Entry | Skipped]] = {}

    def open(self) -> VideoIndex:
        """Find the videos. Called once."""
        if self.dataset is not None:
            return self.dataset.open(self.root)
        if self.root is None:
            raise UserError("Give --data.root a folder with a folder of videos for each class, or with --data.labels.")
        return index_labelled(self.root, self.labels, self.class_level, self.gaps)

    def connect(self, needs: DataNeeds) -> DataInfo:
        vars(self).pop("_splits", None)
        report, splits = super().connect(needs).report, self._splits
        by_split = {split: self._report_on(split) for split in SPLITS}
        validates = bool(self._usable("validation"))
        return DataInfo(report, self.clip_spec, validates, self.classes, splits.record(), splits.seen(), by_split)

    @property
    def clip_spec(self) -> ClipSpec:
        """The clips that the module asks for, changed by the user's options."""
        spec = replace(self.needs.clip_spec or PAPERS_CLIPS, **self._chosen)
        # A new classifier records its rate, so that what it is shown later moves at the speed that it knows.
        return spec if spec.fps or self.needs.split_record else replace(spec, fps=self._commonest_rate)

    @property
    def classes(self) -> list[str]:
        return self.needs.classes or sorted({video.label for video in self._index.videos + self._index.missing} - {""})

    @property
    def report(self) -> Report:
        return self._report_on(*SPLITS)

    def prepare_data(self) -> None:
        """Find the videos. `connect` or `report` fills the cache, since its clips depend on the module."""
        _ = self._index

    def train_dataloader(self) -> TrainingLoader:
        videos, rank = self._videos("train"), self._rank_and_world_size()[0]
        number_of = {name: number for number, name in enumerate(self.classes)}
        labels = np.array([number_of[video.label] for video in videos], np.int64)
        return self._clip_loader(
            ClipsByStep(self._store(videos), self.clip_spec, self.batch_size, self.seed, rank, labels)
        )

    def val_dataloader(self) -> VideoLoader:
        return self._video_loader(self._videos("validation"))

    def test_dataloader(self) -> VideoLoader:
        """A cross-validated classifier also learns from the videos that are not held out, which come as `train`."""
        learned = self._usable(SEEN) if self.needs.cross_validates else []
        return self._video_loader(self._videos("test") + [video._replace(split="train") for video in learned])

    def on_after_batch_transfer(self, batch: LabelledBatch | VideoPart, dataloader_idx: int = 0) -> Any:
        return batch._replace(clips=to_unit(batch.clips))

    @cached_property
    def _index(self) -> VideoIndex:
        index = self.open()
        index.identify()
        if self.groups is not None:
            assign_groups(index, self.groups)
        if self.join_copies and index.published is None:  # a published protocol stays as it is
            join_copies(index)
        return index

    @cached_property
    def _commonest_rate(self) -> float | None:
        if self._index.published is not None:  # whose protocol takes every frame
            return None
        videos = self._index.videos[:: len(self._index.videos) // RATES_SAMPLED + 1]
        rates = (rate if rate and LOWEST_FPS <= rate <= HIGHEST_FPS else None for rate in map(timed_rate, videos))
        return mode(rate and round(rate, 3) for rate in rates)

    @cached_property
    def _splits(self) -> Splits:
        settings = SplitSettings(self.split, self.test_share, self.validation_share)
        return Splits(self._index, self.root, settings, self.needs)

    @property
    def _entries(self) -> dict[str, Entry | Skipped]:
        """Each video's cache entry, by name. The probe reads each video once, and needs no cache."""
        index, spec = self._index, self.clip_spec
        if spec.augmentable and spec not in self._cached:
            outcomes = list(zip(index.videos, cache_videos(index.videos, spec, self.decoder), strict=True))
            index.require_most_usable(skipped := [made for _, made in outcomes if isinstance(made, Skipped)])
            notes = reading_notes({video.path: made for video, made in outcomes if isinstance(made, Entry)})
            announce(index.skipped + skipped, notes, len(index.videos) + len(index.skipped))
            self._cached[spec] = {video.name: made for video, made in outcomes}
        return self._cached.get(spec, {})

    def _unusable(self) -> dict[str, Skipped]:
        known, cause = set(self.classes), "the run doesn't know its class"
        unknown = {video.name: Skipped(video.path, cause) for video in self._index.videos if video.label not in known}
        return unknown | {name: made for name, made in self._entries.items() if isinstance(made, Skipped)}

    def _usable(self, split: str) -> list[Video]:
        unusable, split_of = self._unusable(), self._splits.of
        videos = (video for video in self._index.videos if split_of[video.name] == split)
        return [video._replace(split=split) for video in videos if video.name not in unusable]

    def _videos(self, split: str) -> list[Video]:
        if not (videos := self._usable(split)):
            raise UserError(f"No video is left for {split}, which takes whole groups. {self.report.details()}")
        return videos

    def _store(self, videos: list[Video]) -> FrameStore:
        entries = self._entries
        return FrameStore([entry for video in videos if isinstance(entry := entries[video.name], Entry)])

    def _video_loader(self, videos: list[Video]) -> VideoLoader:
        (rank, world_size), spec = self._rank_and_world_size(), self.clip_spec
        videos = videos[rank::world_size]
        if not spec.augmentable or any(video.span for video in videos):
            return VideoLoader(videos, spec, self.decoder, is_known=self.needs.is_known)
        store, number_of = self._store(videos), {video.name: number for number, video in enumerate(videos)}

        def cached(video: Video) -> Iterator[Cut]:
            starts = range(0, store.lengths[number_of[video.name]], spec.frames)
            return cut_stored(store, [Clip(number_of[video.name], start, 1) for start in starts], spec.frames)

        return VideoLoader(videos, spec, cached=cached)

    def _report_on(self, *splits: str) -> Report:
        """Return the report, with the missing and unusable videos of these splits alone."""
        counts = {split: len(videos) for split in (*SPLITS, SEEN) if (videos := self._usable(split))}
        named = {video.group or video.name for video in self._index.videos}
        given = any(video.group and not video.group.startswith(COPIES_OF) for video in self._index.videos)
        groups, noun = len(named) if given else None, "segment" if any(v.span for v in self._index.videos) else "video"
        clause = f"{counted(sum(counts.values()), noun)} in {len(self.classes)} classes"
        if len(counts) > 1:
            clause += f" ({', '.join(f'{count:,} {split}' for split, count in counts.items())})"
        unusable = self._unusable()
        skipped = [cause for name, cause in unusable.items() if self._splits.of[name] in splits]
        return self._index.report(
            sum(counts.values()) + len(unusable) - len(skipped),
            [clause, "no groups" if groups is None else counted(groups, "group")],
            skipped,
            self._splits.notes,
            classes=self.classes,
            videos=counts,
            groups=groups,
            missing=[name for name, split in self._splits.missing.items() if split in (*splits, None)],
        )
