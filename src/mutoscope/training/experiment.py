"""Turns a command line into a model, a datamodule and a Trainer."""

import shlex
from argparse import SUPPRESS
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import torch
import yaml
from jsonargparse import Namespace
from lightning import Callback, LightningDataModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.plugins import Precision

from mutoscope.devices import has_bfloat16, pick_device
from mutoscope.errors import UserError, first_cause, require_at_least
from mutoscope.files import expand_home
from mutoscope.models import names_a_path
from mutoscope.modules.base import TaskModule
from mutoscope.storage.presets import presets
from mutoscope.storage.run_folder import RUNS, RunFolder
from mutoscope.training.parser import Parser, names_other_classes, only_our_classes
from mutoscope.training.presets import expand_configs, file_at_fault
from mutoscope.training.processes import is_first, require_runnable
from mutoscope.training.resuming import ResumePoint, latest_intact
from mutoscope.training.settings import class_defaults, differences, flattened, require_values, resolve_paths

NETWORKS = ("generator", "image_discriminator", "video_discriminator")
TRAINER_DEFAULTS = {
    "devices": 1,  # more would multiply the batch, which the user should choose to do
    "logger": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "check_val_every_n_epoch": None,
    "val_check_interval": 5000,
}


class _Parser(Parser, LightningArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, usage=SUPPRESS, **kwargs)  # above a class's help, it would only repeat the options
        if self.exit_on_error:  # and so not the parser of one class
            self.extra_names = ("data.root", "data.batch_size", "data.size", "model.init_from", "extends")


class Experiment(LightningCLI):
    """Parses and instantiates, and runs nothing. The Trainer comes later, once its callbacks are known."""

    model: TaskModule
    built_trainer: Trainer | None = None

    def __init__(self, command: str, arguments: list[str]) -> None:
        self._command = command
        self._typed, (self.arguments, self._files) = arguments, expand_configs(arguments)
        if not any(word.startswith(("--config=", "--model", "--data.help")) for word in self.arguments):
            example = "runs/001/config.yaml" if command in ("validate", "test") else "svgan/laptop --data.root DIR"
            typed = (word for word in arguments if word in presets() or RunFolder(expand_home(word)).exists())
            raise UserError(f"Name a config with -c, as in: mutoscope {command} -c {next(typed, example)}")
        super().__init__(
            TaskModule,
            LightningDataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_class=_Parser,
            parser_kwargs={"prog": f"mutoscope {command}"},
            run=False,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--save_every", type=int, default=1000)
        parser.add_argument("--weights", type=str | None)
        parser.add_argument("--wandb", type=bool, default=False)
        parser.add_argument("--trust_code", action="store_true")
        parser.add_argument("--json", action="store_true")
        for network in NETWORKS:
            for option in ("size", "frames"):
                parser.link_arguments(f"data.init_args.{option}", f"model.init_args.{network}.init_args.{option}")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        with self._imports():
            try:
                self._parse(parser)
            except UserError as error:
                file = file_at_fault(str(error), self._files, self._typed)
                raise UserError(f"In {file}: {error}" if file else error) from error

    def _parse(self, parser: LightningArgumentParser) -> None:
        self.config = parser.parse_args(self.arguments)
        require_at_least(1, save_every=self.config.save_every or 0)
        require_values("lightning.Trainer", self.config.trainer, "trainer")
        for section in ("model", "data"):
            require_values(self.config[section].class_path, self.config[section].get("init_args", Namespace()), section)

    def instantiate_classes(self) -> None:
        config, run = self.config.clone(), self.named_run
        start = config.get("model.init_args.init_from")
        # A run that has begun needs only the shape of what it started from, which may be gone by now.
        # But a module that trains nothing measures that again, as it now is.
        parts = map(str, start if isinstance(start, list) else [start])
        is_gone = any(names_a_path(part) and not expand_home(part).exists() for part in parts)
        if start and run and self.resumed and (resolve_name(config.model.class_path).trains or is_gone):
            self.require_same(run, within="model")
            config["model.init_args.init_from"] = str(self.resumed.path)
        try:
            with self._imports():
                self.config_init = self.parser.instantiate(config)
        except ValueError as error:  # jsonargparse buries a constructor's complaint under every type that it tried
            raise first_cause(error) from None
        self.model, self.datamodule = self.config_init.model, self.config_init.data

    @property
    def named_run(self) -> RunFolder | None:
        folder = self.config.trainer.default_root_dir
        return None if folder is None else RunFolder(expand_home(folder))

    @cached_property
    def resumed(self) -> ResumePoint | None:
        """The checkpoint that the named run resumes from, if it has one."""
        return latest_intact(self.named_run) if self.named_run else None

    def command_to_resume(self, run: RunFolder) -> str:
        trust = ["--trust_code"] if names_other_classes(self.config.as_dict()) else []
        return shlex.join(["mutoscope", "fit", "-c", str(run.config), *trust])

    def settings(self) -> dict[str, Any]:
        """Return every setting, with absolute paths and without the run's own folder."""
        with self._imports():
            settings = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        del settings["json"], settings["trust_code"], settings["trainer"]["default_root_dir"]
        resolve_paths(settings)
        return settings

    def changes(self, run: RunFolder, within: str = "") -> dict[str, str]:
        """Return a description of each setting that differs from the run's and whose name starts with `within`."""
        settings = self.settings()
        defaults = dict(self.parser.get_defaults().items()) | class_defaults(settings)
        return {
            key: f"{key}: {before} in the run, {now} now"
            for key, before, now in differences(run.settings(), settings, defaults)
            if key.startswith(within)
        }

    def require_same(self, run: RunFolder, within: str = "") -> None:
        if changes := [f"\n  {change}" for change in self.changes(run, within).values()]:
            raise UserError(
                f"{run.path} holds a run with other settings:{''.join(changes)}\n"
                "Use the run's settings, or give --trainer.default_root_dir a new folder."
            )

    def folder(self) -> AbstractContextManager[RunFolder]:
        """Return the named run's folder, or a new one. Only rank 0 takes a number, which the recorder broadcasts."""
        named = self.named_run or (None if is_first(self.config.trainer) else RunFolder(RUNS))
        return nullcontext(named) if named else RunFolder.numbered()

    def claim(self, run: RunFolder, trainer: Trainer) -> AbstractContextManager[None]:
        """Lock the folder and write its config, on rank 0."""
        return run.claimed(self.settings(), lambda: self.require_same(run)) if trainer.is_global_zero else nullcontext()

    def make_trainer(self, callbacks: list[Callback], **overrides: Any) -> Trainer:
        options = {**vars(self.config_init.trainer), **overrides}
        device = pick_device("auto" if options["accelerator"] in ("auto", "gpu", "cuda", "mps") else "cpu")
        plugins = options["plugins"] if isinstance(options["plugins"], list) else [options["plugins"]]
        if options["precision"] is None and not any(isinstance(plugin, Precision) for plugin in plugins):
            options["precision"] = self._default_precision(device)
        if device.type == "cuda" and options["benchmark"] is None and not options["deterministic"]:
            options["benchmark"] = True
        try:
            own = options["callbacks"] or []
            options["callbacks"] = [*(own if isinstance(own, list) else [own]), *callbacks]
            self.built_trainer = self.instantiate_trainer(**options)
            require_runnable(self.built_trainer)
        except (ValueError, RuntimeError, ImportError) as error:
            raise UserError(f"A --trainer option is wrong. {error}") from error
        return self.built_trainer

    def _default_precision(self, device: torch.device) -> str:
        """Return the run's own precision, or for a new run the device's quickest."""
        quickest = "bf16-mixed" if has_bfloat16(device) else "32-true"
        if self.resumed is None:
            return quickest
        # Before checkpoints recorded it, only a GPU had bfloat16 by default.
        own = self.resumed.precision or (quickest if device.type == "cuda" else "32-true")
        return quickest if own == "bf16-mixed" and self._command != "fit" else own

    def _imports(self) -> AbstractContextManager[None]:
        """Restrict imports if a run's config is in use. `trust_code` counts only on the command line, not in a file."""
        untrusted = [] if "--trust_code" in self._typed else self._files
        return only_our_classes(next(filter(RunFolder.is_run_config, untrusted), None))


class ParsedExperiment(Experiment):
    def instantiate_classes(self) -> None:
        """Build nothing."""

    def chosen(self) -> dict[str, Any]:
        """Return the model's and data's settings that aren't None, and the other settings that aren't defaults.

        `reproduce` names runs by a hash of these. A new model or data option renames them unless its default is None.
        """
        return flattened(yaml.safe_load(self.parser.dump(self.config, skip_default=True)))
