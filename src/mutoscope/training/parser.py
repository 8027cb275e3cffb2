"""The argument parser under every command. All use of jsonargparse's private names is here."""

import json
import re
from argparse import SUPPRESS, Action
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

from jsonargparse import ArgumentParser, DefaultHelpFormatter, set_parsing_settings
from jsonargparse._common import parsing_settings

from mutoscope.errors import UserError

_TYPES_TRIED = re.compile(r"Does not validate|Subtypes:|Errors:|Given value|Expected a (<class 'NoneType|path but)")
_UNKNOWN = re.compile(
    r"unrecognized arguments: --([^\s=]+)|Option '(.*?)' is not accepted$|Group '(.*?)' does not accept option '(.*?)'$"
)


def _condensed(message: str) -> str:
    """The key and the complaint, without jsonargparse's account of every type that it tried."""
    keys = re.findall(r'Parser key "(.*?)":', message)
    message = re.sub(r'Parser key ".*?":|Problem with given class_path .*:', "", message)
    lines = (line.strip(" -") for line in message.splitlines())
    complaint = " ".join(line for line in lines if line and not _TYPES_TRIED.match(line))
    complaint = re.sub(r"Expected a .* Not of type Path.*", "Expected a path. Put it in quotes.", complaint)
    complaint = re.sub(r"<class '(.*?)'>", r"\1", complaint).replace("typing.", "")
    return f"--{'.'.join(keys)}: {complaint}" if keys else complaint


class _Formatter(DefaultHelpFormatter):
    """An option's line, with its choices and any default that says something. Types would bury those."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=34)

    def add_argument(self, action: Action) -> None:
        if not action.dest.endswith(".help"):
            super().add_argument(action)

    def _format_action_invocation(self, action: Action) -> str:
        """One spelling of each option: not `--stride+` too."""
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

    elsewhere: tuple[str, ...] = ()
    """Names to suggest that the parser doesn't hold itself."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("formatter_class", _Formatter)
        super().__init__(*args, **kwargs)

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        message += self._suggestion(message)
        if not self.exit_on_error:  # jsonargparse is only trying one of several types
            super().error(message, ex)
        raise UserError(f"{_condensed(message)}\n{self.prog} --help shows the options.")

    def _suggestion(self, message: str) -> str:
        if not (unknown := _UNKNOWN.match(message)):
            return ""
        typed = ".".join(filter(None, unknown.groups()))
        names = [*self.elsewhere, *(option[2:] for option in self._option_string_actions if option.startswith("--"))]
        # A section's name would make all of its options look alike, and may itself be what is wrong or missing.
        by_ending = {name.rpartition(".")[2]: name for name in reversed(names)}
        near = get_close_matches(typed.rpartition(".")[2], by_ending, 1, cutoff=0.7)
        return f". Did you mean {'--' if unknown[1] else ''}{by_ending[near[0]]}?" if near else ""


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
