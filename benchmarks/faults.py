"""Kill and stop tiny runs of each module, and check that each ends equal to a run that was left alone."""

from argparse import ArgumentParser, Namespace

from faults import MODULES, check
from faults_rig import LAUNCHERS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--modules", nargs="+", choices=MODULES, default=list(MODULES))
    parser.add_argument("--kills", type=int, default=20, help="SIGKILLs of each module")
    parser.add_argument("--steps", type=int, default=16, help="the length of a run that is killed")
    parser.add_argument("--stops", type=int, default=10, help="stops of each module under DDP")
    parser.add_argument("--stop_under", choices=LAUNCHERS[:-1], default="lightning")
    parser.add_argument("--signal", dest="stop_signal", choices=["SIGTERM", "SIGINT", "SIGUSR1"], default="SIGTERM")
    parser.add_argument("--launchers", nargs="*", choices=LAUNCHERS, default=LAUNCHERS, help="to train and score under")
    parser.add_argument("--seed", type=int, default=0)


def run(options: Namespace) -> None:
    settings = dict(vars(options))
    for module in settings.pop("modules"):
        check(module, **settings)
