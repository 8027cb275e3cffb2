"""`mutoscope export`."""

from mutoscope.cli.parsing import as_command


def export(run: str, *, out: str, trust_code: bool = False) -> None:
    """Save a run's generator as safetensors and JSON, which sample and score take in place of the run.

    Args:
        run: A run folder or a checkpoint.
        out: A new folder.
        trust_code: Let a run import a generator class from outside mutoscope.
    """
    from mutoscope.inference.trained import load_generator

    print(load_generator(run, trust_code).export(out))


main = as_command(export)
