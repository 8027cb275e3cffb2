"""A video's clips to one row of numbers, or a segment's to a row each; and the cache of an encoder's rows."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import to_unit
from mutoscope.clips import ClipSpec, Video, VideoPart, content_id
from mutoscope.clips.cache import Cache
from mutoscope.clips.store import VERSION as FRAMES_VERSION
from mutoscope.devices import computing_in
from mutoscope.media import UnreadableVideo
from mutoscope.metrics.i3d import digest
from mutoscope.nets import Encoder

# Raise this whenever the same encoder and clips would give other features.
VERSION = 1


class Summary(NamedTuple):
    """What a video comes to.

    Attributes:
        rows: float32 `(1, D)`, or for a segment `(clips, D)`.
        clips: How many it had.
        times: The seconds at which a segment's clips are centred.
        notes: What reading did to it.
    """

    rows: np.ndarray
    clips: int
    times: list[float]
    notes: list[str]


@dataclass
class _Unfinished:
    clips: int = 0
    total: Tensor | int = 0
    by_place: Tensor | int = 0
    rows: list[Tensor] = field(default_factory=list)
    times: list[float] = field(default_factory=list)


def feature_cache(encoder: Encoder, spec: ClipSpec, dtype: torch.dtype) -> Cache | None:
    if not encoder.cacheable:
        return None
    key = digest(json.dumps(encoder.recipe()), repr((spec, dtype, FRAMES_VERSION)), *encoder.state_dict().values())
    return Cache("features", f"{type(encoder).__name__}-{key[:16]}", VERSION)


class Summaries:
    """Takes in videos' parts. Only the videos that are still being read take memory.

    Args:
        summarise: From the `mean_and_trend` of clips' outputs to rows.
        dtype: What the network runs in. Sums and rows are in full precision.
        cache: Where finished summaries are kept, by their videos' content.
    """

    def __init__(
        self, summarise: Callable[[Tensor, Tensor], Tensor], dtype: torch.dtype, cache: Cache | None = None
    ) -> None:
        self.summarise, self.dtype, self.cache = summarise, dtype, cache
        self._unfinished: dict[str, _Unfinished] = {}
        self._known: dict[str, Summary] = {}

    def is_known(self, video: Video) -> bool:
        """Return whether the cache has a video, whose parts then need no clips."""
        try:
            entry = self.cache and self.cache.get(content_id(video))
        except UnreadableVideo:  # reading it will say why
            return False
        if entry:
            with entry.open() as file:
                rows = np.fromfile(file, np.float32, entry.info["numbers"]).reshape(entry.info["rows"], -1)
            self._known[video.name] = Summary(rows, *entry.info["rest"])
        return bool(entry)

    @torch.no_grad()
    def add(self, part: VideoPart, outputs_of: Callable[[Tensor], Tensor]) -> Summary | None:
        """Return a video's summary once it is complete."""
        name = part.video.name
        so_far = self._unfinished.pop(name, _Unfinished())
        if len(part.clips):
            with computing_in(self.dtype, part.clips.device):
                outputs = (
                    outputs_of(to_unit(part.clips) if part.clips.dtype == torch.uint8 else part.clips).cpu().double()
                )
            so_far.total = outputs.sum(0) + so_far.total
            so_far.by_place = (
                torch.arange(so_far.clips, so_far.clips + len(outputs)).double() @ outputs + so_far.by_place
            )
            so_far.clips += len(outputs)
            if part.times:
                so_far.rows.append(self.summarise(outputs, torch.zeros_like(outputs)).float())
                so_far.times += part.times
        if not part.last:
            self._unfinished[name] = so_far
            return None
        known = self._known.pop(name, None)
        return known if part.fault or not so_far.clips else self._finish(part, so_far)

    def _finish(self, part: VideoPart, sums: _Unfinished) -> Summary:
        mean, last = torch.as_tensor(sums.total)[None] / sums.clips, sums.clips - 1
        trend = (2 * sums.by_place / sums.clips - last * mean) / max(last, 1)
        rows = (torch.cat(sums.rows) if sums.rows else self.summarise(mean, trend)).float().numpy().copy()
        summary = Summary(rows, sums.clips, sums.times, list(part.notes))
        if self.cache:
            self.cache.put(
                content_id(part.video), {"numbers": rows.size, "rows": len(rows), "rest": summary[1:]}, [rows.data]
            )
        return summary
