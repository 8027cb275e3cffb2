"""Which clips a score is taken on: our way, and the ways behind two projects' published tables."""

import io
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

ProtocolName = Literal["mutoscope", "stylegan-v", "latte"]
CONVERTED_SIZE = 256
# Both projects ask Pillow for `q=95`, which it ignores in favour of its default.
JPEG_QUALITY = 75


class Rule(NamedTuple):
    """How the real or the generated clips are taken from their videos."""

    stride: int | None = None
    """None leaves it to the run, or else is 1."""
    videos: Literal["random", "first"] = "random"
    """Which are used when there are more videos than clips. `first` goes by name, sorted as text."""
    clips: Literal["distinct", "one", "opening"] = "distinct"
    """Any number a video; one at a random offset; or one from frame 0."""
    convert: Callable[[np.ndarray], np.ndarray] | None = None
    """What is done to each frame, in place of bringing it to the generated clips' size."""


class ScoreProtocol(NamedTuple):
    real: Rule = Rule()
    fake: Rule = Rule()
    correction: int = 1
    """Covariances are over N − `correction`."""


def scale_then_crop(frame: np.ndarray) -> np.ndarray:
    """Convert a frame as StyleGAN-V does."""
    return _through_jpeg(_middle_square(_scaled(Image.fromarray(frame))))


def crop_then_scale(frame: np.ndarray) -> np.ndarray:
    """Convert a frame as Latte does."""
    return _through_jpeg(_scaled(_middle_square(Image.fromarray(frame))))


def _scaled(image: Image.Image) -> Image.Image:
    width, height = (CONVERTED_SIZE * side // min(image.size) for side in image.size)
    return image.resize((width, height), Image.Resampling.LANCZOS)


def _middle_square(image: Image.Image) -> Image.Image:
    side = min(image.size)
    left, top = (round((length - side) / 2) for length in image.size)
    return image.crop((left, top, left + side, top + side))


def _through_jpeg(image: Image.Image) -> np.ndarray:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=JPEG_QUALITY)
    return np.asarray(Image.open(file))


PROTOCOLS: dict[str, ScoreProtocol] = {
    "mutoscope": ScoreProtocol(),
    "stylegan-v": ScoreProtocol(Rule(1, "first", "one", scale_then_crop), Rule(1, "first", "opening"), correction=0),
    "latte": ScoreProtocol(
        Rule(3, "random", "one", crop_then_scale), Rule(1, "random", "opening", crop_then_scale), correction=0
    ),
}
