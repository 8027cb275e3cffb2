"""The error that users are meant to read."""


class UserError(Exception):
    """A mistake that the user can mend. Its message names the file or option, the cause and the remedy."""


def first_cause(error: BaseException) -> BaseException:
    """Return the first `UserError` in the chain of causes, or else the root cause."""
    return error if isinstance(error, UserError) or error.__cause__ is None else first_cause(error.__cause__)


def require_at_least(least: float, **options: float | None) -> None:
    """Refuse, by name, any option below `least`. None stands for one that was left out."""
    for name, value in options.items():
        if value is not None and not value >= least:
            raise UserError(f"{name} must be at least {least}, not {value}.")
