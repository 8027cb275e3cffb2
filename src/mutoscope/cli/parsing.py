"""Runs a typed, documented function as a command."""

import inspect
from collections import OrderedDict
from collections.abc import Callable

import docstring_parser

from mutoscope.training.parser import Parser


def run_function(function: Callable[..., None], arguments: list[str]) -> None:
    """Parameters before the `*` become positional arguments, and booleans become flags."""
    docs, parameters = docstring_parser.parse(function.__doc__ or ""), inspect.signature(function).parameters
    helps = {doc.arg_name: doc.description for doc in docs.params}
    flags = [name for name, p in parameters.items() if p.default is False]
    optional = [name for name, p in parameters.items() if p.default is None and p.kind != p.KEYWORD_ONLY]
    many = [name for name, p in parameters.items() if p.kind == p.VAR_POSITIONAL]
    repeated = [name for name, p in parameters.items() if p.annotation == list[str] | None]
    parser = Parser(prog=f"mutoscope {function.__name__}", description=docs.description)
    parser.add_function_arguments(
        function, as_positional=True, as_group=False, skip={*flags, *optional, *many, *repeated}
    )
    for name in optional:
        parser.add_argument(name, nargs="?", help=helps[name])
    for name in repeated:
        parser.add_argument(f"--{name}", action="append", help=helps[name])
    for name in many:
        parser.add_argument(name, nargs="+", help=helps[name])
    for name in flags:
        parser.add_argument(
            *dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]), action="store_true", help=helps[name]
        )
    given = parser.parse_args(arguments).as_dict()
    call = inspect.BoundArguments(inspect.signature(function), OrderedDict(given))
    function(*call.args, **call.kwargs)
