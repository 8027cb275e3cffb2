"""The shipped configs, and what `-c` means. This imports no torch."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from mutoscope.errors import UserError
from mutoscope.run_folder import RunFolder

_PACKAGE = Path(__file__).parents[1]
# A wheel has the folder inside the package; a checkout has it at the top.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"


def presets() -> dict[str, Path]:
    paths = {path.relative_to(FOLDER).with_suffix("").as_posix(): path for path in FOLDER.rglob("*.yaml")}
    return dict(sorted(paths.items()))


def summary(preset: Path) -> str:
    """A preset's first line."""
    return preset.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def locate(name: str, beside: Path = Path()) -> Path:
    """The file that a preset's name or a path means."""
    known, path = presets(), beside / Path(name).expanduser()
    if name in known:
        return known[name]
    if path.is_file():
        return path
    if RunFolder(path).exists():
        return RunFolder(path).config
    near = get_close_matches(name, known, 1)
    remedy = f"Did you mean {near[0]}?" if near else "mutoscope presets lists them."
    raise UserError(f"{name} is neither a file nor a preset. {remedy}")


def read_layers(path: Path, above: tuple[Path, ...] = ()) -> list[dict[str, Any]]:
    """A config's settings, after those of the config that it `extends`."""
    if path.resolve() in above:
        raise UserError(f"{path} extends itself. Remove one of the `extends` lines.")
    try:
        with path.open("rb") as file:
            settings = yaml.safe_load(file)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(settings, dict):
        raise UserError(f"{path} must hold settings under `model:`, `data:` or `trainer:`.")
    base = settings.pop("extends", None)
    below = [] if base is None else read_layers(locate(str(base), path.parent), (*above, path.resolve()))
    return [*below, _without_empty_sections(settings)]


def _without_empty_sections(settings: dict[str, Any]) -> dict[str, Any]:
    """YAML reads a heading whose lines are all commented out as null."""
    return {
        key: _without_empty_sections(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if value is not None or key not in ("model", "data", "trainer", "init_args")
    }
