"""`mutoscope presets`."""

from mutoscope.cli.parsing import as_command
from mutoscope.training.presets import presets, summary


def list_presets() -> None:
    """List the presets that -c takes."""
    found = presets()
    for name, path in found.items():
        print(f"{name:{max(map(len, found))}}  {summary(path)}")


main = as_command(list_presets)
