"""The argument parser under every command."""

import re
from typing import NoReturn

from jsonargparse import ArgumentParser

from mutoscope.errors import UserError

_TYPES_TRIED = re.compile(r"Does not validate|Subtypes:|Errors:|Given value|Expected a (<class 'NoneType|path but)")


def _condensed(message: str) -> str:
    """The key and the complaint, without jsonargparse's account of every type that it tried."""
    keys = re.findall(r'Parser key "(.*?)":', message)
    message = re.sub(r'Parser key ".*?":|Problem with given class_path .*:', "", message)
    lines = (line.strip(" -") for line in message.splitlines())
    complaint = " ".join(line for line in lines if line and not _TYPES_TRIED.match(line))
    complaint = re.sub(r"<class '(.*?)'>", r"\1", complaint).replace("typing.", "")
    return f"--{'.'.join(keys)}: {complaint}" if keys else complaint


class Parser(ArgumentParser):
    """Reports a bad argument in one message, without the page of usage."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if not self.exit_on_error:  # jsonargparse is only trying one of several types
            super().error(message, ex)
        raise UserError(f"{_condensed(message)}\n{self.prog} --help shows the options.")
