"""The real or the generated clips of a score: choosing them, and their features.

Only as many videos are opened as that takes. Clips stream through in constant memory, and no frame is written to disk.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mutoscope.clips import Clip, ClipSpec, Video, VideoIndex, read_clips, read_frames, stack_clips
from mutoscope.clips.offsets import distinct_clips
from mutoscope.clips.reader import Cut, Decoding, interleaved, resize
from mutoscope.errors import UserError
from mutoscope.host import usable_cores
from mutoscope.inference.protocols import CONVERTED_SIZE, Rule
from mutoscope.media import Timeline, UnreadableVideo, is_frame_sequence, source_files
from mutoscope.metrics.generation import ClipFeatures
from mutoscope.metrics.i3d import FeatureNetwork, cached_features
from mutoscope.nets.gan import VideoGenerator, generate
from mutoscope.seeds import derive_seed
from mutoscope.text import counted, first_few, printable, track

type Size = tuple[int, int]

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


def features_of_selection(
    selection: Selection, size: Size, network: FeatureNetwork, device: torch.device, description: str
) -> ClipFeatures:
    """Return the features of the clips, brought to `size` unless the protocol converts them."""
    spec, convert = _at_size(selection.spec, selection.rule, size), selection.rule.convert

    def read(video: Measured, clips: list[Clip]) -> Iterator[Cut]:
        # A folder of frames at the protocol's size is what its own converter leaves, and mustn't be compressed twice.
        if convert is None or (video.size == spec.size and video.video.path.is_dir()):
            return read_clips(video.video, spec, clips, prepare=resize)
        return read_clips(video.video, spec, clips, prepare=lambda frame, _: convert(frame))

    by_video = groupby(selection.clips, lambda clip: clip.video)
    cuts = interleaved(read(selection.videos[video], list(clips)) for video, clips in by_video)
    features: dict[Clip, Tensor] = {}
    for batch in batched(track(cuts, description, len(selection.clips)), _clips_at_once(spec), strict=False):
        of_batch = cached_features(network, stack_clips(batch, spec, len(batch)), device)
        features.update(zip((clip for clip, _ in batch), of_batch, strict=True))
    videos = torch.tensor([clip.video for clip in selection.clips])
    return ClipFeatures(torch.stack([features[clip] for clip in selection.clips]), videos, spec.size, spec.strides)


def features_of_generator(
    generator: VideoGenerator, rule: Rule, spec: ClipSpec, count: int, seed: int, network: FeatureNetwork
) -> ClipFeatures:
    """Return the features of the clips that `mutoscope sample` writes with this seed."""
    spec, features = _at_size(spec, rule, generator.clip_spec.size), []
    for ids in track(torch.arange(count).split(_clips_at_once(spec)), "Generated clips"):
        clips = network.rounded(generate(generator, ids.tolist(), seed, spec.span)[:, :: spec.stride])
        if rule.convert:
            frames = [list(map(rule.convert, clip)) for clip in clips.movedim(2, -1).cpu().numpy()]
            clips = torch.from_numpy(np.array(frames)).movedim(-1, 2)
        features.append(network(clips.to(generator.device)).cpu())
    return ClipFeatures(torch.cat(features), torch.arange(count), spec.size, spec.strides)


def _at_size(spec: ClipSpec, rule: Rule, size: Size) -> ClipSpec:
    return replace(spec, size=(CONVERTED_SIZE, CONVERTED_SIZE) if rule.convert else size)


def _clips_at_once(spec: ClipSpec) -> int:
    return max(min(MOST_BYTES_AT_ONCE // (spec.frames * math.prod(spec.size) * 3), MOST_CLIPS_AT_ONCE), 1)
