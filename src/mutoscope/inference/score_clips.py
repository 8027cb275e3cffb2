"""The real or the generated clips of a score: choosing them, and their features.

Only as many videos are opened as that takes. Clips stream through in constant memory, and no frame is written to disk.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import batched, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import to_uint8
from mutoscope.clips import Clip, ClipSpec, Video, VideoIndex, read_clips, read_frames, stack_clips
from mutoscope.clips.offsets import distinct_clips
from mutoscope.clips.reader import Cut, Decoding, interleaved, resize
from mutoscope.errors import UserError
from mutoscope.host import usable_cores
from mutoscope.inference.protocols import CONVERTED_SIZE, Rule
from mutoscope.media import Timeline, UnreadableVideo, is_frame_sequence, source_files
from mutoscope.metrics.copied import fingerprints_of
from mutoscope.metrics.generation import ClipFeatures
from mutoscope.metrics.i3d import FeatureNetwork, cached_features, check_clips
from mutoscope.nets.gan import VideoGenerator, generate
from mutoscope.seeds import derive_seed
from mutoscope.text import counted, first_few, printable, track

type Size = tuple[int, int]
type Transform = Callable[[Tensor, Sequence[int]], Tensor]
"""Changes a batch of clips, given their numbers."""

MOST_CLIPS_AT_ONCE, MOST_BYTES_AT_ONCE = 16, 2**26


class Measured(NamedTuple):
    video: Video
    length: int
    size: Size
    notes: list[str]


class Selection(NamedTuple):
    """Clips, the videos that they are numbered by, and what the user should know about them."""

    rule: Rule
    spec: ClipSpec
    videos: list[Measured]
    clips: list[Clip]
    notes: list[str]


def select_clips(index: VideoIndex, rule: Rule, spec: ClipSpec, count: int, seed: int) -> Selection:
    """Choose up to `count` clips. Equal folders give equal choices."""
    index.require_videos()
    if rule.videos == "first":
        candidates = sorted(index.videos, key=lambda video: video.path.name if video.path.is_dir() else video.path.stem)
    else:
        candidates = shuffled(index.videos, derive_seed(seed, "videos"))
    usable, skipped = _survey(index.source, candidates, rule, spec, count)
    videos = [usable[video.name] for video in index.videos if video.name in usable]
    if rule.clips == "opening":
        clips = [Clip(video, 0, spec.stride) for video in range(len(videos))]
    else:
        wanted = count if rule.clips == "distinct" else len(videos)
        clips = sorted(distinct_clips([video.length for video in videos], wanted, spec, derive_seed(seed, "clips")))

    source, causes = index.source, printable(first_few(skipped))
    if len(clips) < 2:
        raise UserError(
            f"A score needs 2 clips or more, and {source} holds {len(clips)} of {spec.frames} frames at stride "
            f"{spec.stride}. Add videos, or lower --frames or their stride."
            + (f" Skipped: {causes}." if skipped else "")
        )
    notes = [f"Skipped {len(skipped):,} of the videos in {source}: {causes}."] if skipped else []
    if changed := [f"{one.video.name} ({', '.join(one.notes)})" for one in videos if one.notes]:
        notes.append(f"Reading changed {counted(len(changed), 'video')}: {printable(first_few(changed))}.")
    if len(clips) < count:
        notes.append(f"{source} gives only {len(clips):,} of the {count:,} clips asked for; all are used.")
    return Selection(rule, spec, videos, clips, notes)


def shuffled(videos: list[Video], seed: int) -> list[Video]:
    return [videos[index] for index in np.random.default_rng(seed).permutation(len(videos))]


def _survey(
    source: str, candidates: list[Video], rule: Rule, spec: ClipSpec, count: int
) -> tuple[dict[str, Measured], list[str]]:
    """Return the first `count` usable videos, and why each one that was passed over isn't."""
    usable: dict[str, Measured] = {}
    skipped: list[str] = []
    # The published protocols ask for a whole stride after the last frame.
    measure = partial(_measure, spec=spec, needed=spec.span if rule.clips == "distinct" else spec.frames * spec.stride)
    with ThreadPoolExecutor(usable_cores()) as pool:
        while videos := candidates[len(usable) + len(skipped) :][: count - len(usable)]:
            for outcome in track(pool.map(measure, videos), f"Reading {source}", len(videos)):
                if isinstance(outcome, Measured):
                    usable[outcome.video.name] = outcome
                else:
                    skipped.append(outcome)
    return usable, skipped


def _measure(video: Video, spec: ClipSpec, needed: int) -> Measured | str:
    """Return a video's length and size, or why it can't be used. A declared length is often wrong, so it is decoded."""
    timeline = Timeline()
    try:
        frames = read_frames(video, spec, Decoding(timeline=timeline), wanted={0})
        first = next(frames)
        length = len(source_files(video.path)) if is_frame_sequence(video.path) else 1 + sum(1 for _ in frames)
        # A GIF stores a frozen clip as one frame, which doesn't say how many it stood for. It counts as one clip.
        is_gif = video.path.suffix.lower() == ".gif"
        if is_gif and all(np.array_equal(first, frame) for frame in read_frames(video, spec)):
            video, length = video._replace(pixels=np.broadcast_to(first, (needed, *first.shape))), needed
    except UnreadableVideo as error:
        return f"{video.name} ({error.cause})"
    if length < needed:
        return f"{video.name} (it has {length} of the {needed} frames that a clip needs)"
    return Measured(video, length, first.shape[:2], timeline.notes)


class ClipSet(ABC):
    """Clips that are numbered from 0, and read or generated again whenever they are needed.

    Attributes:
        name: What the user called them.
        spec: How they are cut, at the size that the network gets.
        videos: The number of each one's video.
        labels: Each one's class folder, or "".
        notes: What the user should know about them.
    """

    is_cached: bool

    def __init__(self, name: str, spec: ClipSpec, videos: list[int], labels: list[str]) -> None:
        self.name, self.spec, self.videos, self.labels = name, spec, videos, labels
        self.notes: list[str] = []

    def __len__(self) -> int:
        return len(self.videos)

    @abstractmethod
    def name_of(self, number: int) -> str: ...

    @abstractmethod
    def batches(self, numbers: Sequence[int]) -> Iterator[tuple[list[int], Tensor]]:
        """Yield these clips in any order, as their numbers and uint8 `(B, T, 3, H, W)`."""

    def features(
        self,
        network: FeatureNetwork,
        device: torch.device,
        description: str,
        transform: Transform | None = None,
        fingerprints: np.ndarray | None = None,
    ) -> ClipFeatures:
        """Return the features of all the clips, and in the same pass fill in their `fingerprints`."""
        features, total = torch.empty(0), math.ceil(len(self) / _clips_at_once(self.spec))
        for numbers, clips in track(self.batches(range(len(self))), description, total):
            if fingerprints is not None:
                fingerprints[numbers] = fingerprints_of(clips)
            clips = transform(clips, numbers) if transform else clips
            rows = cached_features(network, clips, device) if self.is_cached else network(clips.to(device)).cpu()
            if not rows.isfinite().all():
                raise UserError(f"{network.name} gives NaN or infinite features for {self.name}. Use another network.")
            features = features if len(features) else rows.new_empty(len(self), rows.shape[1])
            features[numbers] = rows
        return ClipFeatures(features, torch.tensor(self.videos), self.spec.size, self.spec.strides)


class StoredClips(ClipSet):
    """A selection's clips, brought to `size` unless the protocol converts them."""

    is_cached = True

    def __init__(self, name: str, selection: Selection, size: Size) -> None:
        videos = [clip.video for clip in selection.clips]
        labels = [_class_folder(measured.video, Path(name)) for measured in selection.videos]
        super().__init__(name, _at_size(selection.spec, selection.rule, size), videos, [labels[v] for v in videos])
        self.selection = selection

    def name_of(self, number: int) -> str:
        clip = self.selection.clips[number]
        return self.selection.videos[clip.video].video.name + (f" from frame {clip.start}" if clip.start else "")

    def batches(self, numbers: Sequence[int]) -> Iterator[tuple[list[int], Tensor]]:
        number_of = {self.selection.clips[number]: number for number in numbers}
        by_video = groupby(sorted(number_of), lambda clip: clip.video)
        cuts = interleaved(self._read(self.selection.videos[video], list(clips)) for video, clips in by_video)
        for batch in batched(cuts, _clips_at_once(self.spec), strict=False):
            yield [number_of[clip] for clip, _ in batch], stack_clips(batch, self.spec, len(batch))

    def _read(self, video: Measured, clips: list[Clip]) -> Iterator[Cut]:
        convert = self.selection.rule.convert
        # A folder of frames at the protocol's size is what its own converter leaves, and mustn't be compressed twice.
        if convert is None or (video.size == self.spec.size and video.video.path.is_dir()):
            return read_clips(video.video, self.spec, clips, prepare=resize)
        return read_clips(video.video, self.spec, clips, prepare=lambda frame, _: convert(frame))


class GeneratedClips(ClipSet):
    """The clips that `mutoscope sample` writes with this seed, treated as its files would be."""

    is_cached = False

    def __init__(
        self, name: str, generator: VideoGenerator, rule: Rule, spec: ClipSpec, size: Size, count: int, seed: int
    ) -> None:
        super().__init__(name, _at_size(spec, rule, size), list(range(count)), [""] * count)
        self.generator, self.rule, self.seed = generator, rule, seed

    def name_of(self, number: int) -> str:
        return f"sample {number}"

    def batches(self, numbers: Sequence[int]) -> Iterator[tuple[list[int], Tensor]]:
        spec = self.spec
        for ids in batched(numbers, _clips_at_once(spec), strict=False):
            check_clips(clips := generate(self.generator, ids, self.seed, spec.span)[:, :: spec.stride])
            clips = to_uint8(clips)
            if self.rule.convert or clips.shape[3:] != spec.size:
                convert = self.rule.convert or partial(resize, spec=spec)
                frames = [list(map(convert, clip)) for clip in clips.movedim(2, -1).cpu().numpy()]
                clips = torch.from_numpy(np.array(frames)).movedim(-1, 2)
            yield list(ids), clips


def _class_folder(video: Video, root: Path) -> str:
    parts = video.path.relative_to(root).parts if video.path.is_relative_to(root) else ()
    return parts[0] if len(parts) > 1 else ""


def _at_size(spec: ClipSpec, rule: Rule, size: Size) -> ClipSpec:
    return replace(spec, size=(CONVERTED_SIZE, CONVERTED_SIZE) if rule.convert else size)


def _clips_at_once(spec: ClipSpec) -> int:
    return max(min(MOST_BYTES_AT_ONCE // (spec.frames * math.prod(spec.size) * 3), MOST_CLIPS_AT_ONCE), 1)
