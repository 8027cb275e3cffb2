"""Stereo scenes with known disparity, and films of them. None is made by the code under test."""

import cv2
import numpy as np
from miniatures import encode

ROWS, COLUMNS = 96, 160
FAR, NEAR = -3, 5  # behind the screen, and before it


def texture(seed, rows, columns, colour):
    random = np.random.default_rng(seed)
    noise = sum(sigma * cv2.GaussianBlur(random.normal(size=(rows, columns)), (0, 0), sigma) for sigma in (1, 2, 4))
    return (noise[..., None] / noise.std() * 28 + np.broadcast_to(colour, 3)).clip(40, 255).astype(np.uint8)


def scene(seed=0, rows=ROWS, columns=COLUMNS, far=FAR, near=NEAR):
    """Left, right and disparity of two red posts before a blue wall."""
    wall, post = texture(seed, rows, columns, (90, 120, 170)), texture(seed + 1000, rows, columns, (190, 110, 80))
    mask = np.zeros((rows, columns, 1), bool)
    for start in (columns // 5, columns * 3 // 5):
        mask[rows // 8 :, start : start + columns // 5] = True
    right = np.where(np.roll(mask, -near, 1), np.roll(post, -near, 1), np.roll(wall, -far, 1))
    return np.where(mask, post, wall), right, np.where(mask[..., 0], near, far).astype(np.float32)


def packed(left, right, layout="sbs", bars=(0, 0)):
    """One frame. `bars` are the black rows and columns on each side of each view."""
    views = [np.pad(view, [(bars[0],) * 2, (bars[1],) * 2, (0, 0)]) for view in (left, right)]
    frame = np.concatenate(views[:: -1 if "-rl" in layout else 1], axis=int("sbs" in layout))
    return cv2.resize(frame, views[0].shape[1::-1], interpolation=cv2.INTER_AREA) if "half" in layout else frame


def lossy(path, frames, configure=None, **options):
    """x264's pixels depend on its threads, and by default on the machine."""
    return encode(path, frames, "libx264", "yuv420p", {"crf": "16", "threads": "2", **options}, configure=configure)


def film(path, layout="sbs", bars=(0, 0), seeds=(0,), **options):
    return lossy(path, [packed(*scene(seed)[:2], layout, bars) for seed in seeds], **options)


def assert_shows(pair, seed=0, **options):
    """That a pair holds `scene(seed)`, eyes in order, with its disparity."""
    (images, disparity), (left, right, truth) = pair, scene(seed, **options)
    assert (images.dtype, disparity.dtype) == (np.uint8, np.float32)
    assert (images.shape, disparity.shape) == ((2, *left.shape), truth.shape)
    assert np.abs(images.astype(int) - [left, right]).mean() < 6
    assert np.isfinite(disparity).mean() > 0.7
    assert np.nanmean(np.abs(disparity - truth)) < 0.6
