"""Image and video models of transformers and timm, as encoders."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
lazy import transformers
lazy from transformers.initialization import no_init_weights

from mutoscope.clips import ClipSpec
from mutoscope.errors import UserError
from mutoscope.nets.encoders import Encoder
from mutoscope.nets.fast.attention import QuickAttention

# A video model's clip covers about this many frames, as in Kinetics' usual sampling. An image model sees every n-th.
SPAN, IMAGES_APART = 32, 8
# A model with a text tower gives its visual features by one of these.
FEATURE_METHODS = ("get_video_features", "get_vision_features", "get_image_features")
NOT_FOR_PIXELS = ("text_model", "text_projection", "prompts_generator", "predictor")
# Settings by which a config could have code fetched, or a file read.
UNSAFE_SETTING = re.compile(
    r"_.*|auto_map|.*_implementation|quantization_config|checkpoint_path|pretrained_cfg_overlay"
)


class HubEncoder(Encoder):
    """A model with its own preprocessing. A run holds its config and weights, and so needs no hub.

    Args:
        config: The model's, as in its config.json.
        size: The height and width that frames are scaled to.
        crop: Those of their middle, which the model sees.
        mean: Subtracted from each channel.
        deviation: Divides each channel.
        pooled_by_model: Whether its own pooled output is used, in place of the mean of its last layer.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        config: dict[str, Any],
        size: list[int],
        crop: list[int],
        mean: list[float],
        deviation: list[float],
        pooled_by_model: bool,
    ) -> None:
        super().__init__()
        require_hub_libraries("This encoder")
        self.crop, self.pooled_by_model = crop, pooled_by_model
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(deviation).view(3, 1, 1), persistent=False)
        self.body = _for_pixels(transformers.AutoModel.from_config(_config_of(config), dtype=torch.float32).eval())
        visual = config.get("vision_config") or config
        frames = visual.get("num_frames") or visual.get("frames_per_clip") or 1
        stride, every = (max(SPAN // frames, 1), None) if frames > 1 else (1, IMAGES_APART)
        self.clip_spec = ClipSpec((size[0], size[1]), frames, (stride,), every=every)
        with torch.no_grad():
            self.channels = self(torch.zeros(1, frames, 3, *size)).shape[1]

    @classmethod
    def from_pretrained(cls, name: str | Path) -> HubEncoder:
        """Load a model from the hub or a folder. No code that comes with it is run."""
        try:
            config = _safe(transformers.PreTrainedConfig.get_config_dict(name)[0])
            with _without_loading_bar():
                body, loaded = transformers.AutoModel.from_pretrained(
                    name, config=_config_of(config), trust_remote_code=False, output_loading_info=True
                )
            lacking = [key for key in loaded["missing_keys"] if "pooler" not in key]
            with no_init_weights():  # its body is replaced
                encoder = cls(config, *_preprocessing(name), pooled_by_model=not loaded["missing_keys"])
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise UserError(
                f"{name} can't serve as an encoder: {str(error).strip().splitlines()[0]} "
                "Name an image or video model of timm or transformers that needs no code of its own."
            ) from error
        if lacking:
            raise UserError(f"{name} has no weights for {min(lacking)}. Name another model.")
        encoder.body = _for_pixels(body).float()
        return encoder

    def forward(self, clips: Tensor) -> Tensor:
        """A convolutional model gives its last maps, and a transformer one vector, as 1×1 maps."""
        top, left = ((length - kept) // 2 for length, kept in zip(clips.shape[-2:], self.crop, strict=True))
        pixels = (clips[..., top : top + self.crop[0], left : left + self.crop[1]] - self.mean) / self.deviation
        method = next((getattr(self.body, name) for name in FEATURE_METHODS if hasattr(self.body, name)), self.body)
        with QuickAttention() if pixels.is_cpu and not torch.compiler.is_compiling() else nullcontext():
            output = method(pixels if self.clip_spec.frames > 1 else pixels[:, 0])
        last = output if isinstance(output, Tensor) else output.last_hidden_state
        if last.ndim == 4 and last.shape[2] == last.shape[3]:
            return last
        pooled = getattr(output, "pooler_output", None) if self.pooled_by_model else None
        return (last.flatten(1, -2).mean(1) if pooled is None else pooled.flatten(1))[..., None, None]


def require_hub_libraries(user: str) -> None:
    if not (find_spec("transformers") and find_spec("timm")):
        raise UserError(f"{user} needs transformers and timm: pip install 'mutoscope[hub]'")


@contextmanager
def _without_loading_bar() -> Iterator[None]:
    """`disable_progress_bar` would hide the download's bar too."""
    before = transformers.logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(before)


def _safe(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {name: _safe(value) for name, value in settings.items() if not UNSAFE_SETTING.fullmatch(name)}


def _config_of(settings: dict[str, Any]) -> Any:
    settings = _safe(settings)
    if not re.fullmatch(r"[\w.]*", settings.get("architecture", "")):  # timm would take "hf-hub:..." for an address
        raise UserError(f"{settings['architecture']} is not one of timm's architectures.")
    if (kind := settings.get("model_type", "timm_wrapper")) not in transformers.CONFIG_MAPPING:
        raise ValueError(f"transformers has no model of type {kind}.")
    return transformers.CONFIG_MAPPING[kind].from_dict(settings)


def _for_pixels(model: Any) -> Any:
    """Leave out the parts that no picture passes through. V-JEPA's predictor is skipped, and so is a text tower."""
    for part in NOT_FOR_PIXELS:
        if hasattr(model, part):
            setattr(model, part, None)
    return model


def _preprocessing(name: str | Path) -> tuple[list[int], list[int], list[float], list[float]]:
    """Return the size, crop, mean and deviation that a model's own processor uses."""
    try:
        settings = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False).to_dict()
    except OSError, ValueError:
        settings = transformers.AutoVideoProcessor.from_pretrained(name, trust_remote_code=False).to_dict()
    if timm := settings.get("data_config"):
        crop = list(timm["input_size"][1:])
        return [int(side / timm["crop_pct"]) for side in crop], crop, list(timm["mean"]), list(timm["std"])

    def sides(size: dict[str, int]) -> list[int]:
        return [size.get(side) or size["shortest_edge"] for side in ("height", "width")]

    size = sides(settings["size"])
    crop = sides(settings["crop_size"]) if settings.get("do_center_crop") else size
    if share := settings.get("crop_pct"):  # ConvNeXt's and ResNet's way to say it
        size = [int(side / share) for side in crop]
    normalised = settings.get("do_normalize", True)
    return (
        size,
        crop,
        list(settings["image_mean"] if normalised else [0] * 3),
        list(settings["image_std"] if normalised else [1] * 3),
    )
