"""Flow and disparity in colour. Unknown pixels are black."""

import numpy as np
from torch import Tensor
from torch.nn import functional as F
lazy from torchvision.utils import flow_to_image

from mutoscope.batches import Pairs, Task
from mutoscope.viz.sheets import as_frames, grid


def typical_length(flow: Tensor) -> float:
    """Return a scale for `(2, H, W)` that a few long vectors don't swamp."""
    return max(float(np.percentile(flow.norm(dim=0).nan_to_num().cpu().numpy(), 98)), 1.0)


def in_colour(flow: Tensor, task: Task, scale: float) -> np.ndarray:
    """Colour `(2, H, W)` as uint8 `(H, W, 3)`: by Middlebury's wheel, or for disparity, brighter for nearer."""
    flow = flow.float().cpu() / scale
    known, flow = flow.isfinite().all(0), flow.nan_to_num()
    if task == "disparity":
        return as_frames((0.55 - 0.45 * flow[:1].clamp(-1, 1)).expand(3, -1, -1) * known)
    # torchvision scales by the longest vector, so an extra column holds one of the right length.
    padded = F.pad(flow / flow.norm(dim=0).clamp(min=1), (0, 1), value=0.5**0.5)
    return (flow_to_image(padded)[..., :-1] * known).permute(1, 2, 0).numpy()


def comparison(pairs: Pairs, predicted: Tensor, task: Task) -> np.ndarray:
    """Return a row for each pair: its two images, the prediction and the truth."""
    tiles = []
    for images, ours, truth in zip(pairs.images, predicted, pairs.flow, strict=True):
        tiles += [*as_frames(images), *(in_colour(flow, task, typical_length(truth)) for flow in (ours, truth))]
    return grid(np.stack(tiles), len(predicted), 4)
