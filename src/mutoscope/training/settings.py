"""A run's settings: their names, their checks, and how two sets of them differ."""

import inspect
import json
from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Any, get_args

from jsonargparse import Namespace

from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.models import NAMED_ENCODERS
from mutoscope.text import is_table

PATHS = ("weights", "init_from", "root", "films", "chairs")
# These say how long a run goes on, where, and how it is watched.
FREE_TO_CHANGE = {
    "save_every",
    "wandb",
    "weights",
    "data.num_workers",
    "model.compile",
    "model.cuda_graph",
    "trainer.accelerator",
    "trainer.enable_progress_bar",
    "trainer.max_steps",
    "trainer.max_time",
    "trainer.profiler",
}


def flattened(settings: dict[str, Any], within: str = "") -> dict[str, Any]:
    """Return nested settings as one dict, by their names on the command line."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        key = _join(within, name)
        flat |= flattened(value, key) if isinstance(value, dict) else {key: value}
    return flat


def differences(before: Any, now: Any, defaults: dict[str, Any], key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield each changed setting outside `FREE_TO_CHANGE`. One that `before` lacks had its value in `defaults`."""
    if isinstance(before, dict) and isinstance(now, dict):
        if before.get("class_path") != now.get("class_path"):  # that itself is the difference
            defaults = {}
        for name, value in now.items():
            inner = _join(key, name)
            lacking = {} if name == "init_args" else defaults.get(inner, value)
            yield from differences(before.get(name, lacking), value, defaults, inner)
    elif before != now and key not in FREE_TO_CHANGE:
        yield key, before, now


def classes_in(settings: dict[str, Any]) -> dict[str, type]:
    """Return the classes that the settings name, by option, such as `model` or `model.generator`."""
    paths = {key: path for key, path in flattened(settings).items() if key.endswith(".class_path")}
    return {key.removesuffix(".class_path"): resolve_name(path) for key, path in paths.items()}


def class_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the defaults of every class that the settings name, as a config would hold them."""
    defaults = {
        f"{key}.{name}": parameter.default
        for key, named in classes_in(settings).items()
        for name, parameter in _parameters(named).items()
        if parameter.default is not parameter.empty
    }
    return json.loads(json.dumps(defaults, default=str))


def _parameters(named: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(named.__init__).parameters


def _join(key: str, name: str) -> str:
    return key if name == "init_args" else f"{key}.{name}".lstrip(".")


def resolve_paths(settings: dict[str, Any]) -> None:
    """Make the paths absolute, in place."""
    for section in (settings, settings["model"].get("init_args", {}), settings["data"].get("init_args", {})):
        paths = [key for key, value in section.items() if _is_path(key, value)]
        section |= {key: str(expand_home(section[key]).resolve()) for key in paths}


def _is_path(key: str, value: Any) -> bool:
    """An encoder may be a name, and groups a pattern."""
    if key == "init_from" and value in NAMED_ENCODERS:
        return False
    return bool(value) and (is_table(value) if key == "groups" else key in PATHS)


def require_values(class_path: str, arguments: Namespace, within: str) -> None:
    """Refuse an empty value where None is not allowed. jsonargparse accepts it for any type."""
    parameters = _parameters(resolve_name(class_path))
    for name, value in vars(arguments).items():
        if isinstance(value, Namespace) and "init_args" in value:
            require_values(value.class_path, value.init_args, f"{within}.{name}")
        parameter = parameters.get(name) if value is None else None
        if parameter and parameter.default is not None and type(None) not in get_args(parameter.annotation):
            raise UserError(f"--{within}.{name} is empty. Give it a value, or leave it out.")
