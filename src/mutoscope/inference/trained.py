"""A trained generator, from a run folder, a checkpoint or an export. None of this imports Lightning."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from mutoscope.batches import ClipFormat
from mutoscope.checkpoints import FORMAT, SECTION, read_checkpoint, section_of
from mutoscope.errors import UserError
from mutoscope.files import replacing, require_empty
from mutoscope.nets import VideoGenerator
from mutoscope.nets.network import build
from mutoscope.training.run_folder import RunFolder

WEIGHTS, DESCRIPTION = "generator.safetensors", "generator.json"


@dataclass(frozen=True)
class TrainedGenerator:
    generator: VideoGenerator
    """On the CPU, in eval mode."""
    clip_format: ClipFormat
    """How its training clips were cut."""
    steps: int

    def export(self, folder: str | Path) -> Path:
        folder = Path(folder).expanduser()
        require_empty(folder)
        section = {
            "format": FORMAT,
            "generator": self.generator.recipe(),
            "clip_format": self.clip_format._asdict(),
            "steps": self.steps,
        }
        # The description comes last, since it is what makes the folder an export.
        with replacing(folder / DESCRIPTION) as description, replacing(folder / WEIGHTS) as weights:
            weights.write_bytes(save({name: x.contiguous() for name, x in self.generator.state_dict().items()}))
            description.write_text(json.dumps({SECTION: section}, indent=2) + "\n", encoding="utf-8")
        return folder


def is_trained(path: str | Path) -> bool:
    path = Path(path).expanduser()
    return path.suffix == ".ckpt" or (path / DESCRIPTION).is_file() or RunFolder(path).exists()


def _read_export(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        return section_of(description, folder) | {"weights": load_file(folder / WEIGHTS)}
    except (ValueError, SafetensorError) as error:
        raise UserError(f"The export in {folder} is damaged: {error}. Export it again.") from error


def load_generator(path: str | Path, trust_code: bool = False) -> TrainedGenerator:
    """Load a generator; from a run folder, its best.

    Args:
        path: A run folder, a checkpoint or an export.
        trust_code: Import the generator's class, if it is neither mutoscope's nor imported already.
    """
    path = Path(path).expanduser()
    if (path / DESCRIPTION).is_file():
        stored = _read_export(path)
    elif RunFolder(path).exists():
        stored = read_checkpoint(RunFolder(path).chosen_checkpoint())[SECTION]
    elif path.is_file():
        stored = read_checkpoint(path)[SECTION]
    else:
        raise UserError(f"{path} is not a run folder, a checkpoint or an export. mutoscope fit makes a run.")
    generator = build(VideoGenerator, stored["generator"], trust_code)
    try:
        generator.load_state_dict(stored["weights"])
    except RuntimeError as error:
        raise UserError(f"The weights in {path} don't fit {type(generator).__name__} as it now is: {error}") from error
    clip_format = ClipFormat(**stored["clip_format"] | {"strides": tuple(stored["clip_format"]["strides"])})
    return TrainedGenerator(generator.eval(), clip_format, stored["steps"])
