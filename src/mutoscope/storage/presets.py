"""Where the shipped configs lie."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel has the folder inside the package; a checkout has it at the top.
FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"


def presets() -> dict[str, Path]:
    paths = {path.relative_to(FOLDER).with_suffix("").as_posix(): path for path in FOLDER.rglob("*.yaml")}
    return {name: paths[name] for name in sorted(paths) if not name.startswith("sweeps/")}  # those are wandb's


def summary(preset: Path) -> str:
    """Return a preset's first line."""
    return preset.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
