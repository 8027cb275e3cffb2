"""`mutoscope fit`, `validate`, `test` and `prepare`, which all take configs."""

import json
import sys
import time

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import SIGTERMException

from mutoscope.cli.results import print_result
from mutoscope.errors import UserError
from mutoscope.training.evaluate import evaluate
from mutoscope.training.experiment import Experiment
from mutoscope.training.fit import fit, prepare
from mutoscope.training.processes import Stopped, end_processes, quieten_libraries

SECONDS_FOR_FIRST_RANK = 5


def _fit(experiment: Experiment) -> None:
    if (run := fit(experiment)) is None or not run.result.exists():
        return
    if experiment.config.json:
        print(run.result.read_text(encoding="utf-8"), end="")
    else:
        print(f"Finished: {run.path}")
        if pictures := sorted(run.samples.glob("*.*")):
            is_generated = pictures[-1].suffix == ".gif" and experiment.model.kind == "gan"
            print(f"{'Generated clips' if is_generated else 'Pictures'}: {pictures[-1]}")


def _prepare(experiment: Experiment) -> None:
    if (report := prepare(experiment)) is not None:
        print(json.dumps(report.as_json(), indent=2, default=str) if experiment.config.json else report.details())


def main(command: str, arguments: list[str]) -> None:
    quieten_libraries()
    try:
        try:
            _run(command, arguments)
        except MisconfigurationException as error:
            raise UserError(str(error)) from error
    except SIGTERMException:
        sys.exit(143)  # Lightning's own status is 0, which a scheduler would take for success
    except UserError, OSError:
        # Most mistakes are every rank's. The first then reports it, and its launcher ends the others meanwhile.
        if rank_zero_only.rank:  # type: ignore[attr-defined]
            time.sleep(SECONDS_FOR_FIRST_RANK)
        raise


def _run(command: str, arguments: list[str]) -> None:
    experiment, together = Experiment(command, arguments), False
    try:
        if command == "fit":
            _fit(experiment)
        elif command == "prepare":
            _prepare(experiment)
        elif result := evaluate(experiment, "test" if command == "test" else "validate"):
            print_result(result, experiment.model.kind, experiment.config.json)
        together = True
    except Stopped as stop:
        together = stop.together
        raise
    finally:
        end_processes(experiment.built_trainer, together)
