"""The argument parser under every command. All use of jsonargparse's private names is here."""

import json
import re
from argparse import SUPPRESS, Action
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

import yaml
from jsonargparse import ArgumentParser, DefaultHelpFormatter, get_loader, set_loader, set_parsing_settings
from jsonargparse._common import parsing_settings

from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.text import is_table

_TYPES_TRIED = re.compile(
    r'Expected type: .*\n *Subtype errors:|Parser key ".*?":|Problem with given class_path .*:|Known subclasses: .*'
    r"|- Expected a path but .*\n *- (?:Expected type: .*\n *Subtype errors:)?|^ *- .*?: ",
    re.MULTILINE,
)
_UNKNOWN = re.compile(
    r"unrecognized arguments: --?([^\s=]+)"
    r"|Option '(.*?)' is not accepted$|Group '(.*?)' does not accept option '(.*?)'$"
)
_STRAY = re.compile(r"unrecognized arguments: ([^-\s]\S*)$|--data: .* Got value: (\S+)$")
# What a user may call an option, by the last part of its name. Each counts only where the command has that option.
_SYNONYMS = {
    "out": ("o", "output", "out_dir"),
    "default_root_dir": ("o", "out", "output", "out_dir"),
    "encoder": ("model", "init_from"),
    "init_from": ("encoder",),
    "root": ("videos", "data_dir", "data_root"),
    "max_steps": ("steps", "epochs"),
    "seed_everything": ("seed",),
    "accelerator": ("device",),
    "devices": ("gpus",),
}
_load_yaml = get_loader("yaml")


def _load_value(text: str) -> Any:
    """jsonargparse refuses a number with leading zeros, such as a job array's 007. Text options keep their text."""
    return int(text) if re.fullmatch(r"[-+]?[0-9]+", text) else _load_yaml(text)


set_loader("yaml", _load_value, (yaml.YAMLError,))


def _condense(message: str) -> str:
    """Return the option and its error, without jsonargparse's list of every type that it tried."""
    keys = re.findall(r'Parser key "(.*?)":', message)
    lines = (line.strip() for line in _TYPES_TRIED.sub("", message).splitlines())
    cause = " ".join(dict.fromkeys(filter(None, lines)))
    cause = re.sub(r"Not of type Path.*", "Expected a path. Put it in quotes.", cause)
    return f"--{'.'.join(keys)}: {cause}" if keys else cause


class _Formatter(DefaultHelpFormatter):
    """Shows each option's choices and default, and leaves out its type."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=34)

    def add_argument(self, action: Action) -> None:
        if not action.dest.endswith(".help"):
            super().add_argument(action)

    def _format_action_invocation(self, action: Action) -> str:
        """Show one spelling of each option, without `--stride+`."""
        return super()._format_action_invocation(action).partition(", --" + action.dest + "+")[0]

    def _get_default_metavar_for_optional(self, action: Action) -> str:
        """jsonargparse shows choices, unless null is one of them."""
        literals = [part for part in get_args(getattr(action, "_typehint", None)) if get_origin(part) is Literal]
        if len(literals) == 1 and len(get_args(literals[0])) > 1:
            return "{" + ",".join(get_args(literals[0])) + "}"
        return super()._get_default_metavar_for_optional(action)

    def _get_help_string(self, action: Action) -> str:
        if action.nargs == 0 or action.default is None or action.default == SUPPRESS:
            return action.help or ""
        shown = action.default if isinstance(action.default, str) else json.dumps(action.default, default=str)
        return f"{action.help or ''} (default: {shown})".lstrip()


class Parser(ArgumentParser):
    """Reports a bad argument in one message, without the page of usage."""

    extra_names: tuple[str, ...] = ()
    """Names to suggest that the parser doesn't hold itself."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        defaults: dict[str, Any] = {"formatter_class": _Formatter, "parser_mode": "yaml"}
        super().__init__(*args, **defaults | kwargs)

    @property
    def actions(self) -> list[Action]:
        return self._actions

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if not self.exit_on_error:  # jsonargparse is only trying one of several types
            super().error(message + self._suggestion(message), ex)
        if (message := _condense(message)).startswith("the following arguments are required"):
            dashed = {action.dest: action.option_strings[0] for action in self.actions if action.option_strings}
            message = re.sub(r"(?<=[:,] )\w+", lambda name: dashed.get(name[0], name[0]), message)
        raise UserError(f"{message}{self._suggestion(message)}\n{self.prog} --help shows the options.")

    def _suggestion(self, message: str) -> str:
        options = (option for action in self.actions for option in action.option_strings)
        names = [*self.extra_names, *(option[2:] for option in options if re.fullmatch(r"--[\w.-]+", option))]
        # A section's name would make all of its options look alike, and may itself be what is wrong or missing.
        by_ending = {name.rpartition(".")[2]: name for name in reversed(names)}
        if stray := _STRAY.match(message):
            path = expand_home(word := stray[1] or stray[2])
            meant = by_ending.get("root" if path.is_dir() else "labels" if is_table(word) else "")
            return f". Did you mean --{meant} {word}?" if meant else ""
        if not (unknown := _UNKNOWN.match(message)):
            return ""
        typed = ".".join(filter(None, unknown.groups()))
        synonyms = {word: by_ending[name] for name in _SYNONYMS.keys() & by_ending for word in _SYNONYMS[name]}
        near = get_close_matches(typed.rpartition(".")[2], meanings := synonyms | by_ending, 1, cutoff=0.7)
        return f". Did you mean {'--' if unknown[1] else ''}{meanings[near[0]]}?" if near else ""


@contextmanager
def only_our_classes(config: Path | None) -> Iterator[None]:
    """Keep jsonargparse from importing anything else, in any of the many ways that a value can name code."""
    if config is None:
        yield
        return
    before = parsing_settings.copy()  # they are global, and it has no way to take a rule back
    set_parsing_settings(import_path_denylist=["*"], import_path_allowlist=["mutoscope"])
    try:
        yield
    except UserError as error:
        if denied := re.search(r"Importing '(.*?)' is not allowed", str(error)):
            raise UserError(
                f"{denied[1]} is not one of mutoscope's classes, and {config} came with a run, which may be a "
                "stranger's. If you trust the code that it names, pass --trust_code."
            ) from error
        raise
    finally:
        parsing_settings.update(before)


def names_other_classes(settings: Any) -> bool:
    if isinstance(settings, dict):
        ours = str(settings.get("class_path", "mutoscope.")).startswith("mutoscope.")
        return not ours or names_other_classes(list(settings.values()))
    return isinstance(settings, list) and any(map(names_other_classes, settings))
