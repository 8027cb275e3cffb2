"""A trained network as it is stored: in a run folder, a checkpoint or an export. This imports no Lightning."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from mutoscope.errors import UserError
from mutoscope.files import expand_home, replacing, require_empty
from mutoscope.storage.checkpoints import read_checkpoint
from mutoscope.storage.formats import SECTION, migrate
from mutoscope.storage.presets import presets
from mutoscope.storage.run_folder import RunFolder

WEIGHTS, DESCRIPTION = "network.safetensors", "network.json"
TENSOR_FILES = {"weights": WEIGHTS, "discriminator_weights": "discriminators.safetensors"}

type Stored = dict[str, Any]
"""Its `kind`, the `network`'s recipe, its `weights`, its `steps`, and whatever its module's `stored` adds."""


def _stored_path(path: str | Path) -> Path:
    """A run's config, or either file of an export, stands for its folder."""
    path = expand_home(path)
    return path.parent if path.name in (WEIGHTS, DESCRIPTION) or path == RunFolder(path.parent).config else path


def is_trained(path: str | Path) -> bool:
    path = _stored_path(path)
    return path.suffix == ".ckpt" or (path / DESCRIPTION).is_file() or RunFolder(path).exists()


def is_export_file(path: Path) -> bool:
    return path.name in (DESCRIPTION, *TENSOR_FILES.values()) and path.with_name(DESCRIPTION).is_file()


def not_a_run(path: str | Path, remedy: str = "mutoscope fit and mutoscope probe make runs.") -> UserError:
    if (name := Path(path).as_posix()) in presets():
        remedy = f"It is a preset. Train it with mutoscope fit -c {name}, and name that run's folder."
    return UserError(f"{path} is not a run folder, a checkpoint or an export. {remedy}")


def read_stored(path: str | Path) -> Stored:
    """Return the network in an export, a checkpoint, or a run's best checkpoint."""
    path = _stored_path(path)
    if (path / DESCRIPTION).is_file():
        return _read_export(path)
    if RunFolder(path).exists():
        return read_checkpoint(RunFolder(path).chosen_checkpoint())[SECTION]
    if path.is_file():
        return read_checkpoint(path)[SECTION]
    raise not_a_run(path)


def write_export(stored: Stored, folder: str | Path) -> Path:
    folder = expand_home(folder)
    require_empty(folder)
    section = {key: value for key, value in stored.items() if key not in TENSOR_FILES}
    # The description comes last, since it is what makes the folder an export.
    with replacing(folder / DESCRIPTION) as description:
        for key in TENSOR_FILES.keys() & stored:
            with replacing(folder / TENSOR_FILES[key]) as file:
                file.write_bytes(save({name: tensor.contiguous() for name, tensor in stored[key].items()}))
        description.write_text(json.dumps({SECTION: section}, indent=2) + "\n", encoding="utf-8")
    return folder


def _read_export(folder: Path) -> Stored:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if isinstance(description, dict) and isinstance(section := description.get(SECTION), dict):
            keys = TENSOR_FILES if "discriminators" in section else ["weights"]
            section |= {key: load_file(folder / TENSOR_FILES[key]) for key in keys}
        return migrate(description, folder)
    except (ValueError, SafetensorError) as error:
        raise UserError(f"The export in {folder} is damaged: {error}. Export it again.") from error
