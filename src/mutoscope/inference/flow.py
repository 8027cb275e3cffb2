"""Flow or disparity for users' own images and videos."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import Task, to_unit
from mutoscope.devices import true_float32
from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home, output_suffix, require_empty
from mutoscope.media import (
    ENCODINGS,
    IMAGE_SUFFIXES,
    frame_rate,
    frames_or_picture,
    is_image,
    read_picture,
    reading_from,
    write_flow,
    write_picture,
    write_video,
)
from mutoscope.media.images import read_image_header
from mutoscope.nets import FlowNetwork
from mutoscope.text import track
from mutoscope.viz.flow import in_colour, typical_length

Views = tuple[np.ndarray, np.ndarray]
# A video's colours can't wait for its longest vector. They are full at this share of the frame's width.
VIDEO_SCALE = 0.02
PIXELS_AT_ONCE = 2**19


def _views(first: Path, second: Path | None, task: Task, one_pair: bool) -> Iterator[Views]:
    """Yield two images, the simultaneous frames of two videos, or one video's consecutive frames."""
    if second is None and task == "disparity":
        raise UserError("--disparity needs the left view and then the right: two images or two videos.")

    def frames_of(path: Path) -> Iterator[np.ndarray]:
        # Two wide images are a pair. They are strips only as the views of a stereo video.
        if second and (one_pair or task == "flow") and path.is_file() and is_image(path):
            with reading_from(path):
                if read_image_header(path).is_strip:
                    return iter([read_picture(path)])
        return frames_or_picture(path)

    pairs = pairwise(frames_of(first)) if second is None else zip_longest(frames_of(first), frames_of(second))
    for one, other in pairs:
        if one is None or other is None:
            raise UserError(f"{first} and {second} differ in length. Give two images, or two views of one take.")
        if one.shape != other.shape:
            sizes = " and ".join(f"{view.shape[1]}×{view.shape[0]}" for view in (one, other))
            raise UserError(f"{first} and {second} are {sizes}. Bring them to one size.")
        yield one, other


def predict(network: FlowNetwork, pairs: Iterator[Views], task: Task) -> Iterator[Tensor]:
    """Yield each pair's flow. Small pairs go through the network together."""
    for first in pairs:
        together = [first, *islice(pairs, PIXELS_AT_ONCE // first[0][..., 0].size)]
        images = torch.from_numpy(np.array(together)).to(next(network.parameters()).device)
        with torch.no_grad(), true_float32(images.device):
            flows = network(to_unit(images.movedim(-1, 2)), task).cpu()
        yield from flows


def _as_stored(flow: Tensor, task: Task) -> np.ndarray:
    """Return `(H, W, 2)` for a .flo file, with disparity as d, where left(x) = right(x − d)."""
    return (-flow if task == "disparity" else flow).permute(1, 2, 0).numpy()


def write_flows(
    network: FlowNetwork, one: Path, other: Path | None, task: Task, out: str, scale: float | None = None
) -> Path:
    """Write what the suffix of `out` names: a `.flo` file or a picture for one pair, a video or a folder for many."""
    require_at_least(1e-3, scale=scale)
    path, suffix = expand_home(out), output_suffix(out)
    one_pair = suffix == ".flo" or suffix in IMAGE_SUFFIXES
    flows = predict(network, _views(one, other, task, one_pair), task)
    if suffix not in {"", ".flo", *IMAGE_SUFFIXES, *ENCODINGS}:
        raise UserError(
            f"Can't write {path}. Give --out a .flo or .png for a pair; a .mp4, .gif or folder for a video."
        )
    if (first := next(flows, None)) is None:
        raise UserError("Flow needs two images, or a video of two frames or more.")
    if one_pair:
        if next(flows, None) is not None:
            raise UserError(f"{path} can hold one pair's {task}. For a video, give --out a .mp4, a .gif or a folder.")
        if suffix == ".flo":
            write_flow(path, _as_stored(first, task))
        else:
            write_picture(path, in_colour(first, task, scale or typical_length(first)))
        return path
    every_flow = track(chain([first], flows), f"Finding {task}")
    if suffix:
        fps = frame_rate(one)
        write_video(path, (in_colour(flow, task, scale or VIDEO_SCALE * flow.shape[2]) for flow in every_flow), fps)
        return path
    require_empty(path)
    for number, flow in enumerate(every_flow):
        write_flow(path / f"{number:06}.flo", _as_stored(flow, task))
    return path
