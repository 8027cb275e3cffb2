"""Turns a typed, documented function into a command."""

import inspect
from collections.abc import Callable
from typing import Any, NoReturn

from jsonargparse import ArgumentParser

from mutoscope.errors import UserError


class Parser(ArgumentParser):
    """Reports a bad argument in one message, without the page of usage."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if not self.exit_on_error:
            super().error(message, ex)
        raise UserError(f"{message}\n{self.prog} --help shows the options.")


def as_command(function: Callable[..., None]) -> Callable[[str, list[str]], None]:
    """Parameters without a default become positional arguments, and booleans become flags."""

    def main(command: str, arguments: list[str]) -> None:
        parser = Parser(
            prog=f"mutoscope {command}", description=inspect.cleandoc(function.__doc__ or "").split("Args:")[0]
        )
        parser.add_function_arguments(function, as_positional=True, as_group=False)
        defaults: dict[str, Any] = {name: p.default for name, p in inspect.signature(function).parameters.items()}
        flags = {f"--{name}" for name, default in defaults.items() if default is False}
        function(**parser.parse_args([f"{word}=true" if word in flags else word for word in arguments]).as_dict())

    return main
