"""The stored format: what mutoscope adds to a Lightning checkpoint, and reading one safely."""

import pickle
from pathlib import Path
from typing import Any

import torch

from mutoscope.errors import UserError

FORMAT = 1
SECTION = "mutoscope"


def section_of(stored: object, source: object) -> dict[str, Any]:
    """Our part of a checkpoint or of an export's JSON, if this release can read it."""
    if not isinstance(stored, dict) or SECTION not in stored:
        raise UserError(f"{source} was not written by mutoscope. Name a run folder, its checkpoint or an export.")
    if (version := stored[SECTION]["format"]) > FORMAT:
        raise UserError(f"{source} has format {version}, and this release reads up to {FORMAT}. Upgrade mutoscope.")
    return stored[SECTION]


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Tensors are mapped, not read, and nothing in the file is run."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError) as error:
        raise UserError(
            f"{path} is damaged, or holds more than tensors and plain data. Restore it, or use another checkpoint."
        ) from error
    section_of(checkpoint, path)
    return checkpoint
