"""Pseudo disparity against Middlebury's truth, through H.264 films in every layout. Fails if a film misses a limit.

The films have no tag and no telling name, so by default each layout is worked out from the pictures alone.
"""

import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

import av
import numpy as np
from PIL import Image

from mutoscope.data.films import Layout, open_films

# Left, right, the disparity of each, and its steps in a pixel.
SCENES = {
    "cone": ("im2", "im6", "disp2", "disp6", 4),
    "Cloth3": ("view1", "view5", "disp1", "disp5", 2),
    "Reindeer": ("view1", "view5", "disp1", "disp5", 2),
}
LAYOUTS = get_args(Layout)[1:]
LEAST_COVERAGE, MOST_ERROR, MOST_ERROR_AT_HALF_SIZE = 0.8, 1.5, 3.0
BAR = 46


class Scene(NamedTuple):
    views: list[np.ndarray]
    disparity: np.ndarray
    """NaN where it is unknown, or hidden from the right view."""


class Result(NamedTuple):
    coverage: float
    error: float
    layout_right: bool
    doubted: bool


def load_scene(folder: Path) -> Scene:
    *names, steps = SCENES[folder.name]
    left, right, of_left, of_right = (np.asarray(Image.open(folder / f"{name}.png")) for name in names)
    of_left, of_right = of_left / steps, of_right / steps
    ends = np.rint(np.arange(left.shape[1]) - of_left).astype(int)
    seen = (of_left > 0) & (ends >= 0) & (np.abs(np.take_along_axis(of_right, ends.clip(0), 1) - of_left) <= 1)
    # H.264 needs even sides, at half size too.
    box = np.s_[: left.shape[0] // 4 * 4, : left.shape[1] // 4 * 4]
    return Scene([left[box], right[box]], np.where(seen, of_left, np.nan)[box])


def write_film(path: Path, scene: Scene, layout: str, letterboxed: bool, crf: int = 23, frames: int = 24) -> Path:
    views = [np.pad(view, [(BAR if letterboxed else 0,) * 2, (0, 0), (0, 0)]) for view in scene.views]
    frame = Image.fromarray(np.concatenate(views[:: -1 if "-rl" in layout else 1], axis=int("sbs" in layout)))
    if "half" in layout:
        frame = frame.resize(views[0].shape[1::-1], Image.LANCZOS)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 24, {"crf": str(crf), "threads": "1"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *frame.size, "yuv420p"
        for _ in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode(None))
    return path


def measure(film: Path, scene: Scene, layout: str, given: bool = False, height: int = 384) -> Result:
    """In the pixels of Middlebury's own images, however small the cached pair is."""
    pairs = open_films(film, layout if given else "auto", height=height)
    _, disparity = pairs.read(0)
    rows, columns = scene.disparity.shape
    found = np.asarray(Image.fromarray(disparity).resize((columns, rows), Image.NEAREST)) * columns / disparity.shape[1]
    errors = np.abs(found - scene.disparity)
    report = pairs.report.counts["films"][0]
    coverage = np.isfinite(errors).sum() / np.isfinite(scene.disparity).sum()
    return Result(coverage, float(np.nanmean(errors)), report["layout"] == layout, bool(report["doubts"]))


def passes(result: Result, layout: str) -> bool:
    most_error = MOST_ERROR_AT_HALF_SIZE if "half" in layout else MOST_ERROR
    return result.layout_right and result.coverage >= LEAST_COVERAGE and result.error <= most_error


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(SCENES)}")
    parser.add_argument("--given", action="store_true", help="give each layout as the option")
    parser.add_argument("--height", type=int, default=384)
    parser.add_argument("--crf", type=int, default=23)
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)


def run(options: Namespace) -> None:
    scenes = {name: load_scene(options.data / name) for name in SCENES}

    print(f"| Layout | Letterbox | {' | '.join(scenes)} |\n|---|---|{'---|' * len(scenes)}")
    everything = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MUTOSCOPE_CACHE"] = folder
        for layout, letterboxed in product(options.layouts, (False, True)):
            cells = []
            for scene in scenes.values():
                film = write_film(Path(folder, f"{len(everything)}.mp4"), scene, layout, letterboxed, options.crf)
                result = measure(film, scene, layout, options.given, options.height)
                everything.append((result, passes(result, layout)))
                cells.append(
                    f"{result.coverage:.1%}, {result.error:.2f} px" + ("" if everything[-1][1] else " (missed)")
                )
            print(f"| `{layout}` | {'yes' if letterboxed else 'no'} | {' | '.join(cells)} |", flush=True)
    results, passed = zip(*everything, strict=True)
    right, doubted = sum(result.layout_right for result in results), sum(result.doubted for result in results)
    print(f"\nOf {len(results)} films, {sum(passed)} pass, {right} have the right layout, and {doubted} a doubt.")
    sys.exit(not all(passed))
