"""The help of the commands that take configs. Torch is imported only to describe a config's classes."""

from argparse import SUPPRESS
from itertools import pairwise
from typing import Any

lazy from lightning import Trainer

from mutoscope.training.parser import Parser
lazy from mutoscope.training.experiment import TRAINER_DEFAULTS, ParsedExperiment
lazy from mutoscope.training.processes import quieten_libraries
lazy from mutoscope.training.settings import classes_in, flattened

DESCRIPTIONS = {
    "fit": "Train a model. The same command on the same run's folder goes on from its last checkpoint.",
    "validate": "Score a run's best checkpoint on the data that chose it, and leave validate.json in the run.",
    "test": "Score a run's best checkpoint for a report, and leave test.json in the run. A scene preset needs no run: "
    "it fits a linear classifier on an encoder's features.",
    "prepare": "Decode what training would read into the cache, and report what was found and skipped.",
}
EXAMPLES = {
    "fit": "svgan/laptop --data.root videos",
    "validate": "runs/001/config.yaml",
    "test": "runs/001/config.yaml",
    "prepare": "svgan/mocogan --data.root videos",
}
ALL, SCORING = tuple(DESCRIPTIONS), ("fit", "validate", "test")
# Under each heading: an option, the commands that have a use for it, and what it does.
OPTIONS: dict[str, list[tuple[str, tuple[str, ...], str]]] = {
    "Settings": [
        ("-c CONFIG", ALL, "A preset (see: mutoscope presets), a YAML file or a run. Repeat it: later ones win."),
        ("--model.init_from RUN", ("fit", "test"), "What a GAN, geometry, fine-tuning or the probe starts from."),
        ("--model.condition NAME", ("fit",), "label or first_frame: what steers a GAN's clips."),
        ("--seed_everything N", SCORING, "Fixes the run: 0 by default."),
        ("--trust_code", ALL, "Let a run's config import classes from outside mutoscope."),
        ("--print_config", ALL, "Print every setting, and stop."),
    ],
    "Data": [
        ("--data.root DIR", ALL, "Where the videos or the dataset lie."),
        ("--data.size N", ("fit", "prepare"), "A frame's side in pixels, or its height and width, as [48,64]."),
        ("--data.batch_size N", SCORING, "The batch, on each device."),
    ],
    "The run": [
        ("--trainer.default_root_dir RUN", ("fit", "test"), "The run's folder: by default a new one under runs/."),
        ("--trainer.max_steps N", ("fit",), "Training steps, whatever the number of optimizers. More extends a run."),
        ("--trainer.max_time DD:HH:MM:SS", ("fit",), "Save and stop after this long."),
        ("--save_every N", ("fit",), "Steps between checkpoints, and between pictures in samples/."),
    ],
    "Scoring": [
        ("--trainer.val_check_interval N", ("fit",), "Steps between scores."),
        ("--trainer.limit_val_batches 0", ("fit",), "Train without scoring."),
        ("--data.score_clips N", SCORING, "Real clips that a GAN is scored against."),
        ("--data.score_pairs N", SCORING, "Held-out pairs that flow or disparity is scored on."),
        ("--weights FILE", SCORING, "FVD's weights: by default MUTOSCOPE_I3D_WEIGHTS, or the model hub's."),
    ],
    "Hardware": [
        ("--trainer.accelerator NAME", SCORING, "cpu, cuda, mps or auto."),
        ("--trainer.devices N", SCORING, "GPUs or processes on each node: 1 by default. Each adds a whole batch."),
        ("--trainer.num_nodes N", SCORING, "Machines, under torchrun or SLURM."),
        (
            "--trainer.precision NAME",
            ("fit",),
            "32, bf16-mixed or 16-mixed. By default, bf16-mixed if the device has it.",
        ),
    ],
    "Output": [
        ("--json", ALL, "Print the metrics as JSON."),
        ("--wandb true", SCORING, "Log to wandb too, as -c wandb does."),
    ],
}
MORE = (
    "-c CONFIG --help adds the options of that config's model and data, with its values as the defaults. "
    "--model.help CLASS and --data.help CLASS describe another class, and --trainer.help all of Lightning's options. "
    "A list is written [2,3]."
)


def without_help(arguments: list[str]) -> list[str]:
    """Return the arguments without help flags. `--model.help CLASS` stays, for the parser to answer."""
    return [
        word
        for word, following in pairwise([*arguments, "-"])
        if word not in ("-h", "--help", "--trainer.help")
        and not (word in ("--model.help", "--data.help") and following.startswith("-"))
    ]


def main(command: str, arguments: list[str]) -> None:
    if "--trainer.help" in arguments:
        print(_class_help("trainer", Trainer, {f"trainer.{name}": value for name, value in TRAINER_DEFAULTS.items()}))
        return
    others = without_help(arguments)
    named = any(word.startswith(("-c", "--config")) for word in others)
    print(_common_help(command), *(_config_help(command, others) if named else []), sep="\n", end="")


def _common_help(command: str) -> str:
    usage = f"%(prog)s -c CONFIG [options]\n   as: %(prog)s -c {EXAMPLES[command]}"
    page = Parser(f"mutoscope {command}", usage, description=DESCRIPTIONS[command], epilog=MORE, add_help=False)
    for heading, options in OPTIONS.items():
        group = page.add_argument_group(heading)
        for option, commands, meaning in options:
            if command in commands:
                name, _, value = option.partition(" ")
                kind: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
                group.add_argument(name, help=meaning, **kind)
    return page.format_help()


def _config_help(command: str, arguments: list[str]) -> list[str]:
    quieten_libraries()
    settings = ParsedExperiment(command, arguments).settings()
    values = flattened(settings)
    values |= {key.removesuffix(".class_path"): path for key, path in values.items()}
    classes = {key: named for key, named in classes_in(settings).items() if command != "prepare" or key == "data"}
    return [_class_help(key, named, values) for key, named in classes.items()]


def _class_help(key: str, named: type, values: dict[str, Any]) -> str:
    page = Parser(usage=SUPPRESS, add_help=False)
    added = page.add_class_arguments(named, key, fail_untyped=False)
    for action in page.actions:
        action.default = values.get(action.dest, action.default)
        # A network's size and frames are the data's, and so are not among the settings.
        if action.dest not in added or (key.startswith("model.") and action.dest not in values):
            action.help = SUPPRESS
    return page.format_help()
