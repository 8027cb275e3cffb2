"""What each `--help` prints."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from mutoscope.cli.main import COMMANDS
from mutoscope.storage.presets import presets
from mutoscope.training.experiment import ParsedExperiment
from mutoscope.training.settings import classes_in, flattened

TAKING_CONFIGS = ("fit", "validate", "test", "prepare")


@pytest.fixture
def page_of(cli, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")

    def read(*arguments):
        try:
            return cli(*arguments).out
        except SystemExit as stop:
            if stop.code:
                raise
            return capsys.readouterr().out

    return read


@pytest.fixture
def options_in(page_of):
    """Each option and argument in a command's help, with what is said of it."""

    def read(*arguments):
        # A long option's meaning starts on the next line.
        lines = re.sub(r"\n {4,}", "  ", page_of(*arguments)).splitlines()
        entries = (line.strip().partition("  ") for line in lines if re.match(r"  \S", line))
        return {option.split()[0].rstrip(","): meaning.strip() for option, _, meaning in entries}

    return read


def unexplained(options):
    return [name for name, meaning in options.items() if len(meaning.partition("(default")[0].split()) < 2]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_help_is_short_and_explains_each_option(command, options_in):
    options = options_in(command, "--help")
    assert 0 < len(options) < 25
    assert not unexplained(options)


@pytest.mark.parametrize(
    "arguments", ["fit -c svgan/small --help", "fit --model.help SVGANModule", "score -h", "fuse -h"]
)
def test_help_shows_one_spelling_of_each_option(arguments, page_of):
    assert not re.findall(r"--[\w.]+(?:\+|:\w+)", page_of(*arguments.split()))


def test_fits_help_has_the_common_options_and_all_of_our_own(options_in):
    own = {f"--{name}" for name in vars(ParsedExperiment("fit", ["-c", "svgan/quick"]).config)}
    common = {"-c", "--data.root", "--data.size", "--trainer.max_steps", "--trainer.default_root_dir"}
    assert own - {"--config", "--model", "--data", "--trainer"} | common <= options_in("fit", "--help").keys()


def test_every_option_in_the_help_exists(options_in):
    experiments = [ParsedExperiment("fit", ["-c", preset]) for preset in ("svgan/quick", "geometry/quick")]
    known = {f"--{name}" for experiment in experiments for name in flattened(experiment.settings())}
    known |= {option for action in experiments[0].parser.actions for option in action.option_strings}
    assert {name for command in TAKING_CONFIGS for name in options_in(command, "-h")} <= known


def test_a_presets_help_explains_each_of_its_settings(options_in):
    seen = set()
    for preset in (name for name in presets() if "/" in name and not name.endswith("plus")):
        settings = ParsedExperiment("fit", ["-c", preset]).settings()
        if (classes := set(classes_in(settings).values())) - seen:
            seen |= classes
            options = options_in("fit", "-c", preset, "--help")
            names = {f"--{name}" for name in flattened(settings) if re.match(r"(model|data)\.(?!.*class_path)", name)}
            assert names <= options.keys()
            assert not unexplained(options)


def test_a_presets_values_are_shown_as_the_defaults(options_in):
    options = options_in("fit", "-c", "svgan/small", "--data.frames=8", "--data.help")
    assert options["--model.generator.width"].endswith("(default: 16)")
    assert options["--data.frames"].endswith("(default: 8)")
    assert "--model.generator.size" not in options  # it is the data's


def test_another_class_and_the_trainer_have_help_too(options_in):
    options = options_in("fit", "--model.help", "mutoscope.GeometryPretrainModule")
    assert "--model.distillation" in options
    assert not unexplained(options)
    assert options_in("fit", "--trainer.help")["--trainer.devices"].endswith("(default: 1)")


def test_print_config_prints_yaml_that_gives_the_same_settings(page_of):
    Path("printed.yaml").write_text(printed := page_of("fit", "-c", "svgan/g3an-weizmann", "--print_config"))
    assert "\n  max_steps: 100000\n" in printed
    before, after = (ParsedExperiment("fit", ["-c", name]).chosen() for name in ("svgan/g3an-weizmann", "printed.yaml"))
    assert after == before


def test_choices_are_shown_where_null_is_one_too(cli):
    assert "--data.crop {centre,stretch,face}" in cli("test", "-c", "scene/folder", "--help").out


def test_fits_help_does_not_wait_for_torch():
    code = "import sys; from mutoscope.cli.main import main; main(['fit', '-h']); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)
