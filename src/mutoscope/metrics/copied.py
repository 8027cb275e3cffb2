"""The share of generated clips that are copies of training videos."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import to_uint8
from mutoscope.clips import Crop, VideoIndex
from mutoscope.clips.copies import fingerprint
from mutoscope.clips.sources import TrainingVideos
from mutoscope.clips.videos import Named
from mutoscope.errors import UserError
from mutoscope.metrics.base import Array, WholeSetMetric, as_tensor
from mutoscope.metrics.i3d import check_clips


class CopiedShare(WholeSetMetric):
    """The share of clips that show a part of a training video, at any offset, stride or mirroring. It needs no network.

    Args:
        train: The training videos: a folder, files or arrays.
        crop: How their frames got the clips' shape.
        options: Those of `torchmetrics.Metric`.
    """

    higher_is_better = False
    copies: Tensor
    count: Tensor

    def __init__(self, train: Named, crop: Crop = "centre", **options: Any) -> None:
        super().__init__(**options)
        self.index, self.crop = VideoIndex.named(train), crop
        self._training: dict[tuple[int, int], TrainingVideos] = {}
        self._add_sum("copies")
        self._add_sum("count")

    def update(self, clips: Array) -> None:
        """Add generated clips `(B, T, 3, H, W)`, float in [0, 1] or uint8. Each call searches all training videos."""
        if not len(pixels := as_tensor(clips)):
            return
        check_clips(pixels)
        size = pixels.shape[3], pixels.shape[4]
        if size not in self._training:
            self._training[size] = TrainingVideos(self.index, size, self.crop)
        found = self._training[size].sources_of(fingerprints_of(pixels))
        self.copies, self.count = self.copies + len(found), self.count + len(pixels)

    def compute(self) -> Tensor:
        if not self.count:
            raise UserError("CopiedShare needs one clip or more.")
        return self.copies / self.count


def fingerprints_of(clips: Tensor) -> np.ndarray:
    """Return `(B, T, 3, H, W)` as the small grey frames that copies are found by."""
    pixels = (clips if clips.dtype == torch.uint8 else to_uint8(clips)).movedim(2, -1).cpu().numpy()
    return np.array([list(map(fingerprint, clip)) for clip in pixels], np.uint8)
