"""Optical flow between two views, both ways, and whether they show one scene."""

from typing import NamedTuple

import numpy as np
lazy import cv2

SMALLEST_SIDE = 32  # DIS needs a few patches at each scale
TWO_WAY_TOLERANCE = 1.5  # pixels
LEAST_DETAIL = 0.3  # grey levels
LEAST_CONSISTENT_SHARE = 0.5
LEAST_LIKENESS = 0.6


class Flow(NamedTuple):
    """From one view to the other, each `(H, W)`."""

    x: np.ndarray
    y: np.ndarray
    inside: np.ndarray
    """Whether it ends within the other view."""
    consistent: np.ndarray
    """Whether it does, and the flow back returns to where it began."""


class Match(NamedTuple):
    forward: Flow
    backward: Flow
    consistent_share: float
    likeness: float
    """The correlation of the views' fine detail, once matched. Any two smooth pictures give a consistent flow."""

    @property
    def is_one_scene(self) -> bool:
        return self.consistent_share >= LEAST_CONSISTENT_SHARE and self.likeness >= LEAST_LIKENESS


def to_grey(images: np.ndarray) -> np.ndarray:
    """Convert uint8 `(2, H, W, 3)` to `(2, H, W)`."""
    return np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images])


def is_too_small(grey: np.ndarray) -> bool:
    return min(grey.shape[1:]) < SMALLEST_SIDE


def is_blank(grey: np.ndarray) -> bool:
    return min(float(np.abs(_detail(view)).mean()) for view in grey) < LEAST_DETAIL


def match(grey: np.ndarray, fine: bool = False) -> Match:
    """Match uint8 `(2, H, W)` views with DIS flow, which stops at half resolution unless `fine`."""
    first, second = grey
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0 if fine else 1)
    there, back = dis.calc(first, second, None), dis.calc(second, first, None)  # type: ignore[call-overload]
    forward, backward = _checked(there, back), _checked(back, there)
    ours, theirs = _detail(first)[forward.consistent], _pull(_detail(second), there)[forward.consistent]
    likeness = (ours * theirs).sum() / max(np.sqrt(np.square(ours).sum() * np.square(theirs).sum()), 1)
    return Match(forward, backward, forward.consistent.sum() / max(forward.inside.sum(), 1), float(likeness))


def _checked(flow: np.ndarray, back: np.ndarray) -> Flow:
    x, y = flow[..., 0], flow[..., 1]
    columns = np.arange(x.shape[1], dtype=np.float32)
    inside = (columns + x >= 0) & (columns + x <= columns[-1])
    miss = flow + _pull(back, flow)
    return Flow(x, y, inside, inside & (np.hypot(miss[..., 0], miss[..., 1]) <= TWO_WAY_TOLERANCE))


def _pull(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Return what `image` holds where the flow ends."""
    y, x = np.indices(flow.shape[:2], np.float32)
    return cv2.remap(image, x + flow[..., 0], y + flow[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _detail(view: np.ndarray) -> np.ndarray:
    """Filter out both grain and shading."""
    view = view.astype(np.float32)
    return cv2.GaussianBlur(view, (0, 0), 1) - cv2.GaussianBlur(view, (0, 0), 3)
