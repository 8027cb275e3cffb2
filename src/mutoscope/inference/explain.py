"""Class activation maps over videos, as in the geometry paper's Figure 3."""

import os
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from mutoscope.batches import to_unit
from mutoscope.clips import Clip, ClipSpec, Video, VideoIndex, VideoLoader, read_frames
from mutoscope.clips.reader import resize
from mutoscope.clips.videos import Named
from mutoscope.devices import pick_device, true_float32
from mutoscope.errors import UserError
from mutoscope.files import expand_home, output_suffix, require_empty
from mutoscope.inference.videos import classify_index
from mutoscope.media import ENCODINGS, UnreadableVideo, frame_rate, write_picture, write_video
from mutoscope.models import load_classifier
from mutoscope.nets import Classifier
from mutoscope.text import printable, say_skipped, track
from mutoscope.viz.recognition import overlay
from mutoscope.viz.sheets import grid

SHOWN_SIZE = 256
SHEET_ROWS, SHEET_COLUMNS = 2, 4
PICTURES = (".png", ".jpg", ".jpeg")


@torch.no_grad()
def explain_videos(
    run: str | Path, videos: Named, out: str, label: str | None = None, device: str = "auto", trust_code: bool = False
) -> Iterator[tuple[Path, str]]:
    """Write each video's maps, and yield where they lie and which class they are for."""
    named, place = VideoIndex.named(videos).videos, pick_device(device)
    classifier = load_classifier(run, trust_code).to(place)
    if label is not None and label not in classifier.classes:
        near = get_close_matches(label, classifier.classes, 5, 0)
        raise UserError(f"{run} has no class {label!r}. Its nearest are: {', '.join(near)}.")
    targets, spec = _targets([video.path for video in named], out), classifier.encoder.clip_spec
    usable, all_scores, _ = classify_index(classifier, named, place)
    for video, scores in zip(track(usable, "Drawing"), all_scores, strict=True):
        shown = int(scores.argmax()) if label is None else classifier.classes.index(label)
        caption = printable(f"{classifier.classes[shown]} {scores[shown]:.0%}")
        try:
            maps = _maps(classifier, video, spec, shown)
            _write(targets[video.path], video, spec, maps, caption)
        except UnreadableVideo as error:
            say_skipped(video.name, error.cause)
        else:
            yield targets[video.path], caption


def _targets(paths: list[Path], out: str) -> dict[Path, Path]:
    target, suffix = expand_home(out), output_suffix(out)
    if not suffix:
        require_empty(target)
        inside = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their names)
        top = os.path.commonpath([path.parent for path in inside])
        return {path: target / f"{whole.relative_to(top)}.mp4" for path, whole in zip(paths, inside, strict=True)}
    if len(paths) > 1:
        raise UserError(f"These are {len(paths):,} videos. Give --out a new folder, for one file each.")
    if suffix not in (*ENCODINGS, *PICTURES):
        raise UserError(f"Can't write {target}. Give --out a .mp4, a .gif, a .png or a folder.")
    return {paths[0]: target}


def _maps(classifier: Classifier, video: Video, spec: ClipSpec, label: int) -> np.ndarray:
    """Return `(clips, h, w)`, along the whole video, from its median at 0 to its strongest evidence at 1."""
    device, maps = classifier.head.weight.device, []
    for part in VideoLoader([video], replace(spec, per_video=None)):
        if part.fault is not None:
            raise UnreadableVideo(video.path, part.fault)
        with true_float32(device):
            maps.append(classifier.activation_maps(to_unit(part.clips.to(device)), label).cpu().numpy())
    # The head's bias belongs to no place, so only differences mean something.
    heat = (heat := np.concatenate(maps)) - np.median(heat)
    return (heat / max(np.quantile(heat, 0.995), 1e-12)).clip(0, 1)


def _write(target: Path, video: Video, spec: ClipSpec, maps: np.ndarray, caption: str) -> None:
    zoom = max(SHOWN_SIZE / min(spec.size), 1)
    shown = replace(spec, size=(round(spec.size[0] * zoom), round(spec.size[1] * zoom)))

    def draw(time: int, frame: np.ndarray) -> np.ndarray:
        nearest = round((time - (shown.span - 1) / 2) / shown.hop)
        top, left = Clip(0, time, 1).corner((frame := resize(frame, shown)).shape, shown.size)
        return overlay(
            frame[top:, left:][: shown.size[0], : shown.size[1]], maps[min(max(nearest, 0), len(maps) - 1)], caption
        )

    frames = enumerate(read_frames(video, shown))
    if target.suffix.lower() in PICTURES:
        count = SHEET_ROWS * SHEET_COLUMNS
        step = max(((len(maps) - 1) * shown.hop + shown.span) // count, 1)
        tiles = [draw(*timed) for timed in islice(frames, step // 2, step * count, step)]
        write_picture(target, grid(np.stack(tiles), SHEET_ROWS, SHEET_COLUMNS))
    else:
        write_video(target, (draw(*timed) for timed in frames), shown.fps or frame_rate(video.path))
