"""Reading and writing a checkpoint safely."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from mutoscope.errors import UserError
from mutoscope.files import replacing, sync
from mutoscope.storage.formats import migrate

RUNNING_NO_CODE: dict[str, Any] = {"weights_only": True, "_instantiator": None}
"""For `load_from_checkpoint`. An instantiator that the file names would import every class path in it."""


class DamagedCheckpoint(UserError):
    """A checkpoint whose bytes are not the ones that were written."""


def read_checkpoint(path: Path, verify: bool = False) -> dict[str, Any]:
    """Return a checkpoint in the current format, running no code. Tensors are mapped, and read only to `verify`."""
    if not _is_intact(path, verify):
        raise DamagedCheckpoint(f"{path} is damaged, or is not a checkpoint. Restore it, or use another checkpoint.")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError) as error:
        raise UserError(
            f"{path} is damaged, or holds more than tensors and plain data. Restore it, or use another checkpoint."
        ) from error
    migrate(checkpoint, path)
    return checkpoint


def write_checkpoint(checkpoint: dict[str, Any], path: Path, previous: Path | None = None) -> None:
    """Write atomically. Once the new file is on the disk, the old one becomes `previous`."""
    with replacing(path) as partial:
        with partial.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch hides a full disk behind its failure to close the archive
                raise error.__context__ or error from None
        sync(partial)
        if previous and path.exists():
            path.replace(previous)


def _is_intact(path: Path, verify: bool) -> bool:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return not verify or archive.testzip() is None
        except Exception:  # a damaged header can raise anything
            return False
