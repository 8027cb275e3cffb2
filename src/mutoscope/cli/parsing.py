"""Turns a typed, documented function into a command."""

import inspect
from collections.abc import Callable

import docstring_parser

from mutoscope.parser import Parser


def as_command(function: Callable[..., None]) -> Callable[[str, list[str]], None]:
    """Parameters before the `*` become positional arguments, and booleans become flags."""

    def main(command: str, arguments: list[str]) -> None:
        docs, parameters = docstring_parser.parse(function.__doc__ or ""), inspect.signature(function).parameters
        flags = {doc.arg_name: doc.description for doc in docs.params if parameters[doc.arg_name].default is False}
        parser = Parser(prog=f"mutoscope {command}", description=docs.description)
        parser.add_function_arguments(function, as_positional=True, as_group=False, skip=set(flags))
        for name, description in flags.items():
            parser.add_argument(f"--{name}", action="store_true", help=description)
        function(**parser.parse_args(arguments).as_dict())

    return main
