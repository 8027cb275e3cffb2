"""From the tables' runs to jobs: command lines, each with a folder that is named after its resolved settings."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mutoscope.errors import UserError
from mutoscope.reproduce.datasets import (
    FINDERS,
    MOST_VIDEOS,
    QUICK_SETTINGS,
    Copy,
    find_dataset,
    link_part_of,
    write_stand_in,
)
from mutoscope.reproduce.overrides import CONFIG, RESERVED, Overrides
from mutoscope.reproduce.tables import Dataset, Run
from mutoscope.seeds import hash_of
from mutoscope.storage.presets import presets
from mutoscope.storage.run_folder import RunFolder
from mutoscope.training.experiment import ParsedExperiment
from mutoscope.training.presets import OVERLAYS
from mutoscope.training.resuming import latest_intact
from mutoscope.training.settings import FREE_TO_CHANGE, flattened

NOT_IN_NAME = FREE_TO_CHANGE - {"trainer.max_steps"}
# Options that came after format 1 are left out of a run's name while they have these, their defaults.
LATER_DEFAULTS = {
    "model.condition": "none",
    "data.gaps": "background",
    "data.join_copies": True,
    "model.untrained": False,
    "model.head": "svm",
}
TASK_WEIGHTS = ("model.lambda_d", "model.lambda_g")
PLAIN_DATA = {"svgan": "ClipDataModule", "action": "LabelledDataModule", "scene": "LabelledDataModule"}


@dataclass(eq=False)
class Job:
    run: Run
    folder: RunFolder
    arguments: list[str]
    steps: int
    needs: Job | None
    marks: set[str]
    """How it, or a job that it needs, departs from the paper."""

    @property
    def commands(self) -> list[str]:
        """The commands that are still to run."""
        done = json.loads(result.read_bytes())["steps"] if (result := self.folder.result).exists() else 0
        trained = self.run.family == "scene" or done >= max(self.steps, 1)
        tested = self.run.family == "geometry" or (trained and self.folder.is_tested())
        return [command for command, is_done in (("fit", trained), ("test", tested)) if not is_done]

    @property
    def steps_left(self) -> int:
        if "fit" not in self.commands:
            return 0
        return self.steps - (resumed.step if (resumed := latest_intact(self.folder)) else 0)

    @property
    def tested(self) -> Path:
        return self.folder.report_of("test")

    @property
    def name(self) -> str:
        return self.folder.path.name


@dataclass
class Plan:
    """Makes jobs as they are asked for. It writes nothing."""

    data: Path | None
    out: Path
    quick: bool = False
    seeds: int = 1
    overrides: Overrides = field(default_factory=Overrides)

    def __post_init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        """By name, each after the one that it needs."""
        self.datasets: dict[Dataset, Copy | str] = {}
        self.folders_to_make: dict[Path, Callable[[Path], None]] = {}
        self.unused = {f"-c {value}" if name == CONFIG else f"--{name}" for name, value in self.overrides.pairs}
        self._of_run: dict[tuple[str, int], Job | None] = {}
        self._run_with: dict[str, str] = {}
        self._parsed: dict[tuple[str, ...], ParsedExperiment] = {}

    def jobs_of(self, run: Run) -> list[Job]:
        """Return a job for each seed, or none if the run's data is missing."""
        first = self.overrides.last("seed_everything", "0")
        if not first.isdecimal():
            raise UserError(f"--seed_everything must be a whole number, not {first}.")
        return [job for seed in range(self.seeds) if (job := self._job(run, int(first) + seed))]

    def can_run(self, run: Run | None) -> bool:
        """Return whether its data is there. Rendered pairs stand in for films, which are not public."""
        if run is None:
            return True
        at_hand = [self._found(dataset) or self.quick or dataset == "films" for dataset in run.datasets]
        return self.can_run(run.init_from) and all(at_hand)

    def stand_in_options(self, run: Run) -> list[str]:
        """Return the options that replace the run's datasets by built-in data."""
        if run.family == "geometry":
            return ["--data=mutoscope.PairDataModule"]
        folder = self.out / "data" / f"built-in-{run.datasets[0]}"
        self.folders_to_make[folder] = partial(write_stand_in, list(FINDERS).index(run.datasets[0]))
        return [f"--data=mutoscope.{PLAIN_DATA[run.family]}", f"--data.root={folder}"]

    def arguments(self, run: Run, data: list[str]) -> list[str]:
        """Return the preset and its data, then quick's settings, then the user's, and last the row's own."""
        start = ["-c", run.preset, *data]
        small = QUICK_SETTINGS[run.family] if self.quick else {}
        return [*start, *_options(small), *self._passed(run, start), *_options(run.settings)]

    def _job(self, run: Run, seed: int) -> Job | None:
        if (run.name, seed) not in self._of_run:
            self._of_run[run.name, seed] = self._new_job(run, seed) if self.can_run(run) else None
        return self._of_run[run.name, seed]

    def _new_job(self, run: Run, seed: int) -> Job:
        needs = self._job(run.init_from, seed) if run.init_from else None
        data, copies, marks = self._data_of(run)
        arguments = self.arguments(run, data)
        settings, paper = (self._parse(words).chosen() for words in (arguments, ["-c", run.preset, *data]))
        expected = {**paper, **run.settings}
        if taken := [key for key in RESERVED if settings.get(key) != expected.get(key)]:
            raise UserError(f"A config sets {taken[0]}, which reproduce sets for each cell itself. Remove that line.")
        if run.family != "scene" and settings.get("trainer.max_steps", 0) < 1:
            raise UserError("--trainer.max_steps must be at least 1.")
        own = {key: value for key, value in settings.items() if key not in (*NOT_IN_NAME, *RESERVED, "seed_everything")}
        steps, papers_steps = (either.get("trainer.max_steps", 0) for either in (settings, paper))
        changed = {key for key in own.keys() | paper.keys() if own.get(key) != paper.get(key)}
        changed -= {*NOT_IN_NAME, *RESERVED, *run.settings, "seed_everything"}
        marks |= {"shortened"} if steps < papers_steps else set()
        marks |= {"changed"} if changed - {"trainer.max_steps"} or steps > papers_steps else set()

        # Paths are left out, so that the datasets and the runs may move.
        start = needs.name if needs else run.settings.get("model.init_from")
        named_by = [(key, value) for key, value in own.items() if (key, value) not in LATER_DEFAULTS.items()]
        identity = sorted(named_by), seed, start, [copy and copy.fingerprint for copy in copies], run.datasets
        if (twin := self._run_with.setdefault(hash_of(identity), run.name)) != run.name:
            raise UserError(
                f"These options make {twin} and {run.name} one run, which a table compares. Leave them out."
            )
        folder = RunFolder(self.out / "runs" / f"{run.name}-{hash_of(identity)[:8]}")
        arguments += [f"--model.init_from={needs.folder.path}"] if needs else []
        arguments += [f"--seed_everything={seed}", f"--trainer.default_root_dir={folder.path}"]
        job = Job(run, folder, arguments, steps, needs, marks | (needs.marks if needs else set()))
        return self.jobs.setdefault(job.name, job)

    def _found(self, dataset: Dataset) -> Copy | None:
        if dataset not in self.datasets:
            self.datasets[dataset] = find_dataset(dataset, self.data)
        # Turning films into pairs takes hours.
        copy = None if self.quick and dataset == "films" else self.datasets[dataset]
        return copy if isinstance(copy, Copy) else None

    def _data_of(self, run: Run) -> tuple[list[str], list[Copy | None], set[str]]:
        copies = {dataset: self._found(dataset) for dataset in run.datasets}
        marks = {"partial" for copy in copies.values() if copy and copy.partial}
        marks |= {"rendered" if run.family == "geometry" else "built-in" for copy in copies.values() if not copy}
        roots = {dataset: copy.root for dataset, copy in copies.items() if copy}
        if not roots:
            options = self.stand_in_options(run)
        elif "chairs" in roots:
            options = ["--data=mutoscope.FlyingChairsDataModule", f"--data.root={roots['chairs']}"]
            options += [f"--data.films={roots['films']}"] if "films" in roots else []
        else:
            ((dataset, root),) = roots.items()
            if self.quick and (copy := copies[dataset]) and len(copy.paths) > MOST_VIDEOS:
                root = self.out / "data" / f"{dataset}-part-{copy.fingerprint[:8]}"
                self.folders_to_make[root] = partial(link_part_of, copy)
                marks.add("partial")
            options = [f"--data.root={root}"]
        return options, list(copies.values()), marks

    def _passed(self, run: Run, start: list[str]) -> list[str]:
        """Return the user's options that this run takes, and the overlays that its family has."""
        known, words = self._settings(start) if self.overrides.pairs else {}, list[str]()
        for typed, value in self.overrides.pairs:
            name = typed.removeprefix(f"{run.family}.")
            if name == CONFIG and _applies(value, run.family):
                self.unused.discard(f"-c {value}")
                # A config such as `plus` may turn the pretext tasks off, and they are what the rows compare.
                before, after = self._settings([*start, *words]), self._settings([*start, *words, "-c", value])
                weights = {key: known[key] for key in TASK_WEIGHTS if before.get(key) and after.get(key) == 0}
                words += ["-c", value, *_options(weights)]
            elif name != CONFIG and any(f"{key}.".startswith(f"{name}.") for key in known):
                self.unused.discard(f"--{typed}")
                words.append(f"--{name}={value}")
        return words

    def _settings(self, arguments: list[str]) -> dict[str, Any]:
        return flattened(self._parse(arguments).settings())

    def _parse(self, arguments: list[str]) -> ParsedExperiment:
        if (key := tuple(arguments)) not in self._parsed:
            self._parsed[key] = ParsedExperiment("reproduce", arguments)
        return self._parsed[key]


def _applies(config: str, family: str) -> bool:
    """An overlay is for its own family alone. Any other config is for every run."""
    name = config.rpartition("/")[2] if config in presets() else config
    return name not in OVERLAYS or (config in (name, f"{family}/{name}") and f"{family}/{name}" in presets())


def _options(settings: dict[str, Any]) -> list[str]:
    return [f"--{name}={str(value).lower()}" for name, value in settings.items()]
