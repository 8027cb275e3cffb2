"""`mutoscope fit`, `validate`, `test` and `prepare`, which all take configs."""

import json
import logging
import sys
import warnings
from dataclasses import asdict

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.utilities.exceptions import SIGTERMException

from mutoscope.errors import UserError
from mutoscope.metrics.result import print_result
from mutoscope.training import stages
from mutoscope.training.experiment import Experiment


def _quieten_lightning() -> None:
    """Its tips, and its guesses at mistakes, are about choices that mutoscope has made on purpose."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    for category in (FutureWarning, DeprecationWarning):
        warnings.filterwarnings("ignore", category=category, module="lightning")


def _fit(experiment: Experiment) -> None:
    if (run := stages.fit(experiment)) is None or not run.result.exists():
        return
    if experiment.config.json:
        print(run.result.read_text(encoding="utf-8"), end="")
    else:
        print(f"Finished: {run.path}")
        if pictures := sorted(run.samples.glob("*.*")):
            print(f"Generated clips: {pictures[-1]}" if pictures[-1].suffix == ".gif" else f"Pictures: {pictures[-1]}")


def _prepare(experiment: Experiment) -> None:
    experiment.datamodule.prepare_data()
    if (report := getattr(experiment.datamodule, "report", None)) is None:
        return
    print(json.dumps(asdict(report), indent=2, default=str) if experiment.config.json else report.details())


def _evaluate(experiment: Experiment, command: str) -> None:
    if (result := stages.evaluate(experiment, "test" if command == "test" else "validate")) is None:
        return
    if experiment.config.json or "protocol" in result:
        print_result(result, as_json=experiment.config.json)
        return
    for name, value in result.items():
        for line in (f"{value:.3f}" if isinstance(value, float) else str(value)).splitlines():
            print(f"{name:{max(map(len, result))}}  {line}")


def main(command: str, arguments: list[str]) -> None:
    _quieten_lightning()
    try:
        experiment = Experiment(command, arguments)
        if command == "fit":
            _fit(experiment)
        elif command == "prepare":
            _prepare(experiment)
        else:
            _evaluate(experiment, command)
    except MisconfigurationException as error:
        raise UserError(str(error)) from error
    except SIGTERMException:
        sys.exit(143)  # Lightning's own status is 0, which a scheduler would take for success
