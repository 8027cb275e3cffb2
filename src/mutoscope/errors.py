"""The error that users are meant to read."""


class UserError(Exception):
    """A mistake that the user can mend. Its message names the file or option, the cause and the remedy."""


def require_at_least(least: float, **options: float) -> None:
    """Refuse, by name, any option below `least`."""
    for name, value in options.items():
        if not value >= least:
            raise UserError(f"{name} must be at least {least}, not {value}.")
