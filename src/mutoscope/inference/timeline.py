"""Which class holds when, along recordings of any length."""

import math
from collections import Counter
from collections.abc import Iterator
from html import escape
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from mutoscope.batches import to_unit
from mutoscope.clips import Video, VideoIndex, stack_clips
from mutoscope.clips.reader import clips_at_once, expected_frames, interleaved
from mutoscope.clips.videos import Named
from mutoscope.clips.windows import Recording
from mutoscope.devices import computing_in, pick_device
from mutoscope.files import write_text
from mutoscope.media import UnreadableVideo
from mutoscope.metrics.segments import Segment, timeline
from mutoscope.models import load_classifier
from mutoscope.nets import Classifier
from mutoscope.text import console, printable, say_skipped, track, write_csv
from mutoscope.viz.recognition import draw_ethogram


class Timelines(NamedTuple):
    """Each video's segments, whose labels are places in `classes`; and why each video that is left out is."""

    classes: list[str]
    segments: dict[str, list[Segment]]
    skipped: dict[str, str]

    def totals(self, video: str) -> dict[str, dict[str, float]]:
        """Return each class's seconds and number of segments in a video."""
        seconds: dict[int, float] = dict.fromkeys(range(len(self.classes)), 0.0)
        for segment in self.segments[video]:
            seconds[segment.label] += segment.end - segment.start
        counts = Counter(segment.label for segment in self.segments[video])
        return {
            name: {"seconds": round(seconds[label], 3), "count": counts[label]}
            for label, name in enumerate(self.classes)
        }

    def rows(self) -> Iterator[tuple[str, float, float, str, float]]:
        for video, segments in self.segments.items():
            for start, end, label, score in segments:
                yield video, round(start, 3), round(end, 3), self.classes[label], round(score, 4)

    def write(self, path: Path) -> None:
        """Write a table, an ethogram or subtitles, as the path's ending says."""
        if path.suffix.lower() == ".csv":
            write_csv(path, [("video", "start", "end", "label", "score"), *self.rows()])
        elif path.suffix.lower() == ".png":
            draw_ethogram(
                path,
                self.classes,
                {video: [(s.start, s.end, s.label) for s in own] for video, own in self.segments.items()},
            )
        else:
            # In a cue, "<" would open a tag.
            cues = [
                f"{_clock(start)} --> {_clock(end)}\n{escape(printable(label), quote=False)}\n"
                for _, start, end, label, _ in self.rows()
            ]
            write_text(path, "\n".join(["WEBVTT\n", *cues]))


def classify_timelines(run: str | Path, videos: Named, *, device: str = "auto", trust_code: bool = False) -> Timelines:
    """Return what `mutoscope classify --timeline` writes; its help describes the options."""
    named, place = VideoIndex.named(videos).videos, pick_device(device)
    classifier = load_classifier(run, trust_code).to(place)
    found = Timelines(classifier.classes, {}, {})
    for video in named:
        try:
            found.segments[video.name] = _timeline_of(classifier, video, place)
        except UnreadableVideo as error:
            if len(found.skipped) == len(named) - 1:
                raise
            found.skipped[video.name] = error.cause
            say_skipped(video.name, error.cause)
    return found


@torch.no_grad()
def _timeline_of(classifier: Classifier, video: Video, device: torch.device) -> list[Segment]:
    recording = Recording(video, classifier.encoder.clip_spec)
    spec, scores = recording.spec, list[list[float]]()
    windows = track(recording.windows(), printable(video.path.name), math.ceil(expected_frames(video, spec) / spec.hop))
    batches = (stack_clips(cuts, spec, len(cuts)) for cuts in batched(windows, clips_at_once(spec), strict=False))
    for clips in interleaved(iter([batches])):  # which decodes while the network runs
        with computing_in(classifier.encoder.dtype_on(device), device):
            scores += classifier.clip_scores(to_unit(clips.to(device))).tolist()
    if recording.notes:
        console.print(printable(f"{video.name}: {', '.join(recording.notes)}"))
    return timeline(np.arange(len(scores)) * spec.hop / recording.fps, np.array(scores), 0.0, recording.seconds)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
