"""A datamodule for each published dataset: an index, and the paper's defaults."""

import inspect
from dataclasses import replace
from functools import wraps
from typing import Any, ClassVar

from mutoscope.data import indexes
from mutoscope.data.clips import Videos
from mutoscope.data.datamodule import ClipDataModule
from mutoscope.data.report import Report


def _with_defaults(**defaults: Any) -> Any:
    """`ClipDataModule`'s constructor with other defaults. Its options stay visible to `--help` and YAML."""
    # This is `functools.partialmethod`, which jsonargparse can't read.
    signature = inspect.signature(ClipDataModule.__init__)
    signature = signature.replace(
        parameters=[p.replace(default=defaults.get(name, p.default)) for name, p in signature.parameters.items()]
    )

    @wraps(ClipDataModule.__init__)
    def construct(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        ClipDataModule.__init__(*given.args)

    construct.__signature__ = signature  # type: ignore[attr-defined]
    return construct


class PublishedDataModule(ClipDataModule):
    """Clips from the videos that a dataset's index lists."""

    dataset: ClassVar[indexes.PublishedDataset]

    def open(self) -> tuple[Videos, Report]:
        folder, records = self.dataset.locate(self.root)
        videos, report = self._open_videos(f"{self.dataset.name} in {folder}", [record.path for record in records])
        return videos, replace(report, published=self.dataset.videos)


class WeizmannDataModule(PublishedDataModule):
    """Weizmann's human actions, as AVIs or as image strips: whole frames, mirrored at random."""

    dataset = indexes.WEIZMANN
    __init__ = _with_defaults(crop="stretch", mirror=True)


class MUGDataModule(PublishedDataModule):
    """MUG's facial expressions, cropped to the face."""

    dataset = indexes.MUG
    __init__ = _with_defaults(crop="face")


class UvANEMODataModule(PublishedDataModule):
    """UvA-NEMO's smiles, cropped to the face."""

    dataset = indexes.UVA_NEMO
    __init__ = _with_defaults(crop="face")


class UCF101DataModule(PublishedDataModule):
    """All of UCF101, cropped at the centre."""

    dataset = indexes.UCF101
