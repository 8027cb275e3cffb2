"""The short way to a classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from json import dumps
from typing import Literal

from mutoscope.errors import UserError
lazy from mutoscope.cli import trainer
lazy from mutoscope.data.labelled.datamodule import LabelledDataModule
lazy from mutoscope.models import default_encoders

# The options of `test` that a message may name, and what they are called here.
OPTION_NAMES = {"--trainer.default_root_dir": "--out", "--data.groups": "--groups", "--data.labels": "--labels"}
OPTION_NAMES["--trainer.devices"] = "--devices"


def probe(
    videos: str,
    *,
    out: str | None = None,
    encoder: list[str] | None = None,
    labels: str | None = None,
    groups: str | None = None,
    gaps: Literal["background", "unlabelled"] = "background",
    untrained: bool = False,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    devices: int = 1,
    json: bool = False,
) -> None:
    """Make a classifier from labelled videos, and score it on each of them with the video's group left out.

    It is ridge regression on fixed encoders. mutoscope test -c scene/folder --model.head ridge has every option.

    Args:
        videos: A folder with a folder of videos for each class, or with videos that a table labels.
        out: The run's folder: by default a new one under runs/.
        encoder: A run, checkpoint or export; motion, resnet18 or i3d; or hf:ORG/NAME. Repeat it to join several.
            By default the best that we have measured, and for segments of recordings a quicker one.
        labels: A table with the columns video and label, and perhaps group, split, start and end.
        groups: Which videos show one person or recording: a CSV file, or a pattern such as '^([a-z]+)_'.
        gaps: What the time outside a recording's segments is: a class of its own, or merely unlabelled.
        untrained: Give the encoder fresh weights, as a control.
        device: Where the encoder runs.
        devices: How many GPUs, or processes on the CPU, share the videos.
        json: Print JSON in place of a table.
    """
    with _naming_our_options():
        encoder = encoder or default_encoders(LabelledDataModule(videos, labels=labels, gaps=gaps).open())
    options = {
        "model.init_from": encoder[0] if len(encoder) == 1 else dumps(encoder),
        "model.head": "ridge",
        "model.untrained": "true" if untrained else None,
        "data.root": videos,
        "data.labels": labels,
        "data.groups": groups,
        "data.gaps": gaps,
        "trainer.accelerator": device,
        "trainer.devices": devices,
        "trainer.default_root_dir": out,
    }
    arguments = [f"--{name}={value}" for name, value in options.items() if value is not None]
    with _naming_our_options():
        trainer.main("test", ["-c", "scene/folder", *arguments, *(["--json"] if json else [])])


@contextmanager
def _naming_our_options() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        message = str(error)
        for theirs, ours in OPTION_NAMES.items():
            message = message.replace(theirs, ours)
        raise UserError(message) from error
