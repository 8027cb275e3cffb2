"""Encoders that are made of other networks: several side by side, or any `nn.Module`."""

import math
from copy import deepcopy
from dataclasses import asdict
from functools import reduce
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.batches import merge_seen
from mutoscope.clips import ClipSpec
from mutoscope.errors import UserError
from mutoscope.nets.encoders import Encoder
from mutoscope.nets.network import Recipe, build

USUAL_CLIPS, USUAL_FRAMES = ClipSpec((224, 224), frames=16), ClipSpec((224, 224), frames=1, every=8)


class JoinedEncoder(Encoder):
    """Several encoders on one clip, of which each takes its own frames and shape. Their embeddings weigh the same.

    Args:
        members: The encoders.
        specs: Their clip specs, as plain data.
    """

    def __init__(self, members: list[Encoder | Recipe], specs: list[dict[str, Any]]) -> None:
        super().__init__()
        self.members = cast(list[Encoder], nn.ModuleList(build(Encoder, member) for member in members))
        self.specs = [ClipSpec(**spec) for spec in specs]
        for member, spec in zip(self.members, self.specs, strict=True):
            member.clip_spec = spec
        self.clip_spec = _common(self.specs)
        self.channels, self.stride = sum(member.channels for member in self.members), self.clip_spec.stride
        self.exportable = all(member.exportable for member in self.members)
        self.takes_bfloat16 = all(member.takes_bfloat16 for member in self.members)
        self.seen = reduce(merge_seen, (member.seen for member in self.members))

    @classmethod
    def of(cls, members: list[Encoder]) -> Self:
        return cls([*members], [asdict(member.clip_spec) for member in members])

    @property
    def widths(self) -> list[int]:
        return [width for member in self.members for width in member.widths]

    def forward(self, clips: Tensor) -> Tensor:
        features = []
        for member, spec in zip(self.members, self.specs, strict=True):
            views = self._views(clips, spec)
            features.append(member.pooled(views.flatten(0, 1)).unflatten(0, (-1, views.shape[1])).mean(1))
        return torch.cat(features, 1)[..., None, None]

    def embeddings(self, means: Tensor, trends: Tensor) -> Tensor:
        channels = [member.channels for member in self.members]
        parts = zip(self.members, means.split(channels, 1), trends.split(channels, 1), strict=True)
        return torch.cat([member.embeddings(*own) for member, *own in parts], 1) / math.sqrt(len(self.members))

    def untrained(self) -> Encoder:
        return self.of([member.untrained() for member in self.members])

    def _views(self, clips: Tensor, spec: ClipSpec) -> Tensor:
        """Return the clips as one member's spec has them, `(B, N, T, 3, H, W)`: N shorter ones that cover each."""
        _, frames, _, height, width = clips.shape
        step = spec.stride // self.stride if spec.frames > 1 else 1
        room, count = (
            frames - 1 - (spec.frames - 1) * step,
            round(frames / (spec.frames * step)) if spec.frames > 2 else 1,
        )
        starts = [room * number // (count - 1) for number in range(count)] if count > 1 else [room // 2]
        views = torch.stack([clips[:, start::step][:, : spec.frames] for start in starts], 1)
        if spec.crop != "stretch":
            zoom = min(height / spec.size[0], width / spec.size[1])
            rows, columns = (round(side * zoom) for side in spec.size)
            views = views.narrow(4, (height - rows) // 2, rows).narrow(5, (width - columns) // 2, columns)
        if views.shape[4:] == spec.size:
            return views
        is_much_smaller = views.shape[4] > 1.5 * spec.size[0]
        scaled = F.interpolate(views.flatten(0, 2), spec.size, mode="bilinear", antialias=is_much_smaller)
        return scaled.unflatten(0, (-1, len(starts), spec.frames))


def _common(specs: list[ClipSpec]) -> ClipSpec:
    """Return the smallest clip that holds each of these. Long ones follow each other without overlap."""
    moving = [spec for spec in specs if spec.frames > 1] or specs
    stride, height = math.gcd(*(spec.stride for spec in moving)), max(spec.size[0] for spec in specs)
    crops, span = {spec.crop for spec in specs}, max(spec.span for spec in specs)
    return ClipSpec(
        (height, max(round(spec.size[1] * height / spec.size[0]) for spec in specs)),
        (span - 1) // stride + 1,
        (stride,),
        min(crops, key=["stretch", "centre", "face"].index),  # which loses least
        next((spec.fps for spec in specs if spec.fps), None),
        every=span - 1 if max(spec.frames for spec in specs) > 2 else max(spec.hop for spec in moving),
    )


class ModuleEncoder(Encoder):
    """The user's own module, from clips `(B, T, 3, H, W)` or images `(B, 3, H, W)` in [0, 1] to `(B, D, ...)`.

    It gets 16 frames at 224×224, or if it can't take clips, every eighth frame. A `clip_spec` of its own comes first.
    """

    takes_bfloat16 = False

    @property
    def is_ours(self) -> bool:
        return False

    def __init__(self, module: nn.Module | str) -> None:
        super().__init__()
        if isinstance(module, str):
            raise UserError(
                f"This run's encoder is a {module} of your own, whose code it doesn't hold. Give that to the module's "
                "load_from_checkpoint as init_from, or subclass mutoscope.nets.Encoder, which every command can load."
            )
        self.body, faults = module, []
        own = getattr(module, "clip_spec", None)
        for spec in [own] if own else [USUAL_CLIPS, USUAL_FRAMES]:
            self.clip_spec = spec
            try:
                with torch.no_grad():
                    self.channels = self.eval()(torch.zeros(2, spec.frames, 3, *spec.size)).shape[1]
                return
            except (RuntimeError, ValueError, AssertionError) as error:
                faults.append(str(error).partition("\n")[0])
        raise UserError(f"{type(module).__name__} can't take clips (B, T, 3, H, W): {faults[0]}. Set its `clip_spec`.")

    def recipe(self) -> Recipe:
        return {"class_path": "mutoscope.nets.ModuleEncoder", "init_args": {"module": type(self.body).__name__}}

    def forward(self, clips: Tensor) -> Tensor:
        features = self.body(clips if self.clip_spec.frames > 1 else clips[:, 0])
        if features.ndim == 4:
            return features
        if features.ndim == 3:  # tokens
            features = features.mean(1)
        return features.reshape(len(clips), features.shape[1], -1).mean(2)[..., None, None]

    def untrained(self) -> Encoder:
        fresh = deepcopy(self)
        for layer in fresh.modules():
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()  # type: ignore[operator]
                continue
            for weight in layer.parameters(recurse=False):  # such as attention's, or a position embedding
                nn.init.normal_(weight, std=0.02)
        return fresh
