"""Videos of a patch that moves over a fixed, textured ground."""

from fractions import Fraction

import av
import cv2
import numpy as np

STEPS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1), "still": (0, 0)}


def texture(height, width, seed, grain=6):
    coarse = np.random.default_rng(seed).uniform(40, 200, (height // grain, width // grain)).astype(np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def moving(moves, seed, speed=1.0, ground=0, side=12, size=(48, 64)):
    """Grey frames, for `moves` of a direction and a number of frames. The seed gives the patch's looks and place."""
    steps = np.concatenate([np.tile(STEPS[direction], (frames, 1)) for direction, frames in moves])
    path = speed * steps.cumsum(0)
    room = np.array(size[::-1]) - side - np.ptp(path, axis=0)
    path = path - path.min(0) + np.random.default_rng(seed).uniform(0, 1, 2) * room
    patch = np.dstack([texture(side, side, 1000 + seed, 3) + 40, np.ones((side, side), np.float32)])
    placed = np.array([cv2.warpAffine(patch, np.array([[1, 0, x], [0, 1, y]]), size[::-1]) for x, y in path])
    frames = placed[..., 0] + (1 - placed[..., 1]) * texture(*size, ground)
    return frames.clip(0, 255).astype(np.uint8)[..., None].repeat(3, 3)


def write(path, frames, fps=25, codec="ffv1", pix_fmt="bgr0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as output:
        stream = output.add_stream(codec, Fraction(fps))
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames.shape[1:3], pix_fmt
        for pixels in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        output.mux(stream.encode(None))
    return path
