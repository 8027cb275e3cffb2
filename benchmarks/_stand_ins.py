"""Four stand-ins for generators, each with one known fault or none, cut from Weizmann's videos."""

from pathlib import Path

import av
import numpy as np

from mutoscope.clips import ClipSpec, Video, VideoIndex, read_clips, stack_clips
from mutoscope.clips.offsets import distinct_clips
from mutoscope.media import read_video, write_video

SPEC = ClipSpec((64, 64), frames=16, strides=(2,), mirror=True)
FAULTS = {"held-out": [], "re-encoded": ["copies"], "three-actions": ["variety"], "noisy": ["quality"]}
THREE_ACTIONS, SIGMA = ("bend", "jack", "walk"), 0.05


def person(video: Video) -> str:
    return video.path.name.partition("_")[0]


def clips_of(videos: list[Video], count: int, seed: int) -> list[tuple[str, np.ndarray]]:
    """Return clips at random offsets, half of them mirrored, each with its action."""
    chosen = distinct_clips([len(read_video(video.path)) for video in videos], count, SPEC, seed)
    cuts = [(videos[clip.video], read_clips(videos[clip.video], SPEC, [clip])) for clip in chosen]
    return [(video.path.parent.name, stack_clips(cut, SPEC, 1)[0].movedim(1, -1).numpy()) for video, cut in cuts]


def write_lossy(path: Path, frames: np.ndarray) -> None:
    """Write H.264 at FFmpeg's default quality, which is coarser than `write_video`'s."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "23", "threads": "1"})
        stream.height, stream.width = SPEC.size
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")))
        container.mux(stream.encode(None))


def build(weizmann: Path, out: Path, count: int, fold: int) -> None:
    """Write `real`, which lacks every third person from number `fold` on, and a folder for each of `FAULTS`."""
    videos = VideoIndex.under(weizmann).videos
    left_out = sorted(set(map(person, videos)))[fold::3]
    training, held_out = ([video for video in videos if (person(video) in left_out) == held] for held in (False, True))
    for video in training:
        (link := out / "real" / video.path.parent.name / video.path.name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(video.path.resolve())
    honest, random = clips_of(held_out, count, seed=1), np.random.default_rng(0)
    lossless = {
        "held-out": honest,
        "three-actions": clips_of([video for video in held_out if video.path.parent.name in THREE_ACTIONS], count, 2),
        "noisy": [
            (action, random.normal(clip, 255 * SIGMA).round().clip(0, 255).astype(np.uint8)) for action, clip in honest
        ],
    }
    for name, clips in lossless.items():
        for number, (action, clip) in enumerate(clips):
            write_video(out / name / action / f"{number}.mkv", clip, 25)
    for number, (action, clip) in enumerate(clips_of(training, count, seed=3)):
        write_lossy(out / "re-encoded" / action / f"{number}.mp4", clip)
