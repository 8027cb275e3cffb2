"""Config files, and what `-c` means. This imports no torch."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.storage.presets import FOLDER, presets
from mutoscope.storage.run_folder import RunFolder
from mutoscope.text import did_you_mean

OVERLAYS = ("plus",)
"""Each family may have its own, and so may one preset, as PRESET-plus."""
_CONFIG = re.compile(r"-c=?(.*)|--c(?:o|on|onf|onfi|onfig)?(?:=(.*))?")  # with abbreviations
_CLASS = re.compile(r"(--(?:data|model)(?:(?:\.init_args)?\.(?:generator|\w+_discriminator))?)(?:\.class_path)?(=.*)?")


def expand_configs(arguments: list[str]) -> tuple[list[str], list[Path]]:
    """Return the arguments with each `-c NAME` replaced by its settings, and the files that were read.

    A run's own config also names that run, wherever it now lies.
    """
    words = iter(arguments)
    expanded, read = [], list[Path]()
    for word in words:
        if (option := _CONFIG.fullmatch(word)) and (name := option[1] or option[2] or next(words, None)):
            path = _locate(name, Path(), read)
            for file, settings in _layers(path, read):
                expanded.append(f"--config={json.dumps(_keep_init_args(settings), default=str, ensure_ascii=False)}")
                read.append(file)
            if (run := RunFolder(path.parent)).config == path and run.exists():
                expanded.append(f"--trainer.default_root_dir={run.path}")
        elif option := _CLASS.fullmatch(word):
            expanded.append(f"{option[1]}:keep{option[2] or ''}")
        else:
            expanded.append(word)
    return expanded, read


def _keep_init_args(value: Any, option: str = "") -> Any:
    """Have a config that names another class keep the earlier settings which it takes. jsonargparse would drop them."""
    if isinstance(value, str) and _CLASS.fullmatch(option):
        value = {"class_path": value}
    if not isinstance(value, dict):
        return value
    inner = {
        key: _keep_init_args(part, f"{option}.{key}" if option else f"--{key}")
        for key, part in value.items()
        if key != "class_path"
    }
    return {"class_path": value["class_path"], "prior_init_args": "keep"} | inner if "class_path" in value else inner


def file_at_fault(message: str, files: list[Path], arguments: list[str]) -> Path | None:
    """Return the user's file that sets the option in a parser's error, unless the command line sets it too."""
    named = re.search(r"[Oo]ption '(.*?)'", message) or re.match(r"--([\w.]+)", message)
    name = re.escape(named[1].rpartition(".")[2]) if named else None
    if name is None or any(re.match(rf"--(.*\.)?{name}\b", word) for word in arguments):
        return None
    own = (file for file in reversed(files) if FOLDER not in file.parents)
    return next((file for file in own if re.search(rf"\b{name}': ", str(read_config(file)))), None)


def _locate(name: str, beside: Path, earlier: list[Path]) -> Path:
    """Return the file for a preset, a path, a run, or an overlay on the `earlier` files."""
    known, path = presets(), beside / expand_home(name)
    if name in known:
        return known[name]
    if path.is_file():
        return path
    if RunFolder(path).exists():
        return RunFolder(path).config
    if name in OVERLAYS:
        if shipped := [file for file in earlier if file.parent.parent == FOLDER]:
            family, preset = shipped[-1].parent.name, shipped[-1].stem.removesuffix(f"-{name}")
            if overlay := known.get(f"{family}/{preset}-{name}") or known.get(f"{family}/{name}"):
                return overlay
        having = ", ".join(preset.replace(f"/{name}", "/*") for preset in known if preset.endswith(f"/{name}"))
        raise UserError(f"-c {name} changes the preset before it, which must be one of {having}. Name that first.")
    families = {preset.removesuffix("/quick"): preset for preset in known if preset.endswith("/quick")}
    remedy = did_you_mean(name, [*known, *OVERLAYS], "mutoscope presets lists them.", families)
    raise UserError(f"{name} is neither a file nor a preset. {remedy}")


def _layers(path: Path, earlier: list[Path], above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the settings of each config that `path` extends, and then its own."""
    if path.resolve() in above:
        raise UserError(f"{path} extends itself. Remove one of the `extends` lines.")
    settings = read_config(path)
    bases = settings.pop("extends", None) or []
    for base in bases if isinstance(bases, list) else [bases]:
        yield from _layers(_locate(str(base), path.parent, earlier), earlier, (*above, path.resolve()))
    yield path, settings


SECTIONS = ("model", "data", "trainer", "init_args")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would keep the last of two equal keys, and drop all that the first one held."""
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        for place, key in enumerate(keys):
            if any(key.value == earlier.value for earlier in keys[:place]):
                raise yaml.MarkedYAMLError(None, None, f"`{key.value}` is given twice: merge the two", key.start_mark)
        return super().construct_mapping(node, deep)

    def construct_number(self, node: Any) -> Any:
        """To YAML 1.1, 010 is 8 and 1:30 is 90. As text, they are left to the option's own type."""
        if ":" in node.value or re.fullmatch(r"[-+]?0[\d_]+", node.value):
            return node.value
        return self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)


def read_config(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            settings = _without_empty_sections(yaml.load(file, _Loader))
    except yaml.reader.ReaderError as error:
        raise UserError(f"{path} is not UTF-8 text, from byte {error.position} on. Save it as UTF-8.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        remedy = "\nPut a Windows path in 'single quotes'." if "double-quoted" in str(error) else ""
        raise UserError(f"{path} is not valid YAML: {error}{remedy}") from error
    if not isinstance(settings, dict):
        raise UserError(f"{path} must hold settings under `model:`, `data:` or `trainer:`.")
    return settings


def _without_empty_sections(settings: Any) -> Any:
    """YAML reads a heading whose lines are all commented out as null."""
    if not isinstance(settings, dict):
        return settings
    return {
        str(key): _without_empty_sections(value)
        for key, value in settings.items()
        if value is not None or key not in SECTIONS
    }
