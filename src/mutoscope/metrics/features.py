"""A frozen network that turns clips into features, whatever the training around it has switched on."""

import hashlib

import torch
from torch import Tensor, nn

from mutoscope.batches import to_uint8, to_unit
from mutoscope.devices import true_float32
from mutoscope.errors import UserError

I3D_NAME = "I3D, Kinetics-400"
# Resizing and half precision overshoot [0, 1] by less than this. Clips in [-1, 1] or [0, 255] overshoot by more.
RANGE_TOLERANCE = 0.01


def digest(*parts: str | Tensor) -> str:
    """The SHA-256 of texts and of tensors' shapes, types and contents."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            total.update(part.encode())
        else:
            total.update(f"{part.dtype}{tuple(part.shape)}".encode())
            total.update(part.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return total.hexdigest()


class FeatureNetwork:
    """Checks clips, and gives their features `(B, D)` on the clips' device.

    It is no `nn.Module`, so its weights stay out of its owner's checkpoint, optimizer, `.train()` and `.half()`.

    Args:
        module: Takes float clips `(B, T, 3, H, W)` in [0, 1] to `(B, D)`.
        name: What results call the network; by default, its class's name.
        sha256: What identifies the weights; by default, a hash of the module's layers and state.
        min_frames: The shortest clip that it takes.
    """

    def __init__(
        self, module: nn.Module, name: str | None = None, sha256: str | None = None, min_frames: int = 1
    ) -> None:
        self.module, self.min_frames = module, min_frames
        self.name = name or type(module).__name__
        self.sha256 = sha256 or digest(repr(module), *module.state_dict().values())
        self._device: torch.device | None = None

    @property
    def is_i3d(self) -> bool:
        """Whether a distance between these features may be called FVD."""
        return self.name == I3D_NAME

    def __call__(self, clips: Tensor) -> Tensor:
        self._check(clips)
        if clips.device != self._device:
            with torch.inference_mode(False):  # or weights moved during validation would be unusable after it
                self.module.to(clips.device)
            self._device = clips.device
        with torch.no_grad(), true_float32(clips.device):
            return self.module.eval()(to_unit(clips) if clips.dtype == torch.uint8 else clips.float())

    def rounded(self, clips: Tensor) -> Tensor:
        """Clips as a lossless file would hold them. They are checked first, as rounding would hide a wrong range."""
        self._check(clips)
        return clips if clips.dtype == torch.uint8 else to_uint8(clips)

    def require_frames(self, frames: int, remedy: str = "") -> None:
        if frames < self.min_frames:
            need = f"needs clips of {self.min_frames} frames or more, not {frames}"
            raise UserError(f"Scoring with {self.name} {need}. {remedy}".rstrip())

    def _check(self, clips: Tensor) -> None:
        if clips.ndim != 5 or clips.shape[2] != 3:
            raise UserError(
                f"Clips must be (batch, frames, 3, height, width), not {tuple(clips.shape)}. "
                "Reorder the axes with permute, and repeat a grey channel three times."
            )
        self.require_frames(clips.shape[1])
        if clips.dtype != torch.uint8:
            low, high = map(float, clips.detach().aminmax())
            if not -RANGE_TOLERANCE <= low <= high <= 1 + RANGE_TOLERANCE:
                raise UserError(
                    f"Clips must be uint8, or float in [0, 1], but these run from {low:.3g} to {high:.3g}. "
                    "For [-1, 1] pass (clips + 1) / 2, and for [0, 255] pass clips / 255."
                )
