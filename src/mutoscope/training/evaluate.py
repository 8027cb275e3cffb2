"""`validate` and `test`: a run's best checkpoint, or a module such as the probe, whose whole run is one test."""

from contextlib import nullcontext
from typing import Any, Literal

from lightning import LightningModule, Trainer

from mutoscope.errors import UserError
from mutoscope.files import replacing, write_json
from mutoscope.storage.checkpoints import read_checkpoint
from mutoscope.storage.run_folder import RunFolder
from mutoscope.training.experiment import Experiment
from mutoscope.training.processes import StopRequest
from mutoscope.training.tracking import send_result

SCORED_COUNTS = ("score_clips", "score_pairs")
"""Data settings that may differ from the run's without making it other data."""

type Stage = Literal["validate", "test"]
type Result = dict[str, Any]


def evaluate(experiment: Experiment, stage: Stage) -> Result | None:
    """Score a run and save the result in its folder. Return it on rank 0, and None on the others."""
    run, stop, module = experiment.named_run, StopRequest(), experiment.model
    step = "test_step" if stage == "test" else "validation_step"
    if module.kind == "encoder" and getattr(type(module), step) is getattr(LightningModule, step):
        raise UserError(
            f"{type(module).__name__} has no score of its own. Labelled videos measure an encoder: "
            f"mutoscope probe VIDEOS --encoder {run.path if run else 'RUN'}"
        )
    with stop.listening():
        # On other videos, a finished probe is a classifier like any other.
        if not module.trains and not (run and run.has_begun() and "data.root" in experiment.changes(run)):
            return _test_and_save(experiment, stop)
        if run is None or not run.exists():
            raise UserError(f"Name the run to score, as in: mutoscope {stage} -c runs/001/config.yaml")
        return _score_checkpoint(experiment, run, stage, stop)


def _test_and_save(experiment: Experiment, stop: StopRequest) -> Result | None:
    """Test a module that fits during its test, and save what it fitted as the run's checkpoint."""
    with experiment.folder() as run:
        trainer = experiment.make_trainer([stop], enable_progress_bar=False, enable_checkpointing=False)
        with experiment.claim(run, trainer):
            result = _run(experiment, trainer, "test")
            with replacing(run.last) if trainer.is_global_zero else nullcontext(run.last) as path:
                trainer.save_checkpoint(path, weights_only=True)
            if result is not None:
                _save_result(result := result | {"run": str(run.path)}, experiment, run, "test")
            return result


def _score_checkpoint(experiment: Experiment, run: RunFolder, stage: Stage, stop: StopRequest) -> Result | None:
    module, options = experiment.model, experiment.config.trainer
    experiment.require_same(run, within="model")
    module.load_for_scoring(checkpoint := read_checkpoint(run.chosen_checkpoint()))
    trainer = experiment.make_trainer(
        [stop, *module.scorers(experiment.config.weights)],
        enable_progress_bar=False,
        limit_val_batches=options.limit_val_batches or None,  # 0 turns scoring off in `fit` alone
    )
    if (result := _run(experiment, trainer, stage)) is None:
        return None
    changes = experiment.changes(run, within="data")
    result |= {"steps": checkpoint["global_step"], "notes": [*result.get("notes", []), *changes.values()]}
    limit = trainer.limit_test_batches if stage == "test" else trainer.limit_val_batches
    before, now = (settings["data"].get("init_args", {}) for settings in (run.settings(), experiment.settings()))
    if changes.keys() - {f"data.{name}" for name in (*SCORED_COUNTS, "batch_size")}:
        result["notes"].append(f"This is not the run's own data, so {stage}.json was not written.")
    elif isinstance(limit, int) or limit < 1:  # as with fast_dev_run too
        result["notes"].append(f"The Trainer's limit on batches cut this short, so {stage}.json was not written.")
    elif run.report_of(stage).exists() and any(now[name] < before[name] for name in SCORED_COUNTS if name in before):
        result["notes"].append(f"This scores less than the run's settings do, so {stage}.json was not replaced.")
    else:
        _save_result(result, experiment, run, stage)
    return result


def _run(experiment: Experiment, trainer: Trainer, stage: Stage) -> Result | None:
    module, loop = experiment.model, trainer.test if stage == "test" else trainer.validate
    if not (logged := loop(module, datamodule=experiment.datamodule, verbose=False)):
        raise UserError(
            f"{type(module).__name__} scored nothing. It has no {stage} step, or its limit on batches is 0."
        )
    if not trainer.is_global_zero:
        return None
    result = module.result("test" if stage == "test" else "validation", dict(logged[0]))
    return result | {"data": module.data.report and module.data.report.summary()}


def _save_result(result: Result, experiment: Experiment, run: RunFolder, stage: Stage) -> None:
    if stage == "test":
        experiment.model.write_predictions(run.path)
    write_json(run.report_of(stage), result)
    if experiment.config.wandb:
        send_result(run, experiment.settings(), stage, result)
