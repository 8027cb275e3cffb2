"""A trained network as it is stored: in a run folder, a checkpoint or an export. This imports no Lightning."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from mutoscope.checkpoints import FORMAT, SECTION, read_checkpoint, section_of
from mutoscope.errors import UserError
from mutoscope.files import replacing, require_empty
from mutoscope.run_folder import RunFolder

WEIGHTS, DESCRIPTION = "network.safetensors", "network.json"

Stored = dict[str, Any]
"""The `network`'s recipe, its `weights`, its `steps`, and whatever its module adds."""


def _whole(path: str | Path) -> Path:
    """A run's config, or either file of an export, stands for its folder."""
    path = Path(path).expanduser()
    return path.parent if path.name in (WEIGHTS, DESCRIPTION) or path == RunFolder(path.parent).config else path


def is_trained(path: str | Path) -> bool:
    path = _whole(path)
    return path.suffix == ".ckpt" or (path / DESCRIPTION).is_file() or RunFolder(path).exists()


def read_stored(path: str | Path) -> Stored:
    """From a run folder, its best."""
    path = _whole(path)
    if (path / DESCRIPTION).is_file():
        return _read_export(path)
    if RunFolder(path).exists():
        return read_checkpoint(RunFolder(path).chosen_checkpoint())[SECTION]
    if path.is_file():
        return read_checkpoint(path)[SECTION]
    raise UserError(f"{path} is not a run folder, a checkpoint or an export. mutoscope fit makes a run.")


def write_export(stored: Stored, folder: str | Path) -> Path:
    folder = Path(folder).expanduser()
    require_empty(folder)
    section = {key: value for key, value in stored.items() if key != "weights"} | {"format": FORMAT}
    # The description comes last, since it is what makes the folder an export.
    with replacing(folder / DESCRIPTION) as description, replacing(folder / WEIGHTS) as weights:
        weights.write_bytes(save({name: tensor.contiguous() for name, tensor in stored["weights"].items()}))
        description.write_text(json.dumps({SECTION: section}, indent=2) + "\n", encoding="utf-8")
    return folder


def _read_export(folder: Path) -> Stored:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        return section_of(description, folder) | {"weights": load_file(folder / WEIGHTS)}
    except (ValueError, SafetensorError) as error:
        raise UserError(f"The export in {folder} is damaged: {error}. Export it again.") from error
