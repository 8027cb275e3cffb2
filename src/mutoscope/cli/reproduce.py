"""`mutoscope reproduce`."""

from json import dumps

from mutoscope.cli.parsing import run_function
from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home
from mutoscope.reproduce.overrides import Overrides
from mutoscope.reproduce.tables import get_table
lazy from mutoscope.reproduce.plan import Plan
lazy from mutoscope.reproduce.report import as_json, as_markdown, results_of
lazy from mutoscope.reproduce.running import Reproduction
lazy from mutoscope.training.processes import quieten_libraries


def main(arguments: list[str]) -> None:
    overrides, own = Overrides.extract(arguments)

    def reproduce(
        *tables: str,
        data: str | None = None,
        out: str = "tables",
        seeds: int = 1,
        quick: bool = False,
        dry_run: bool = False,
        json: bool = False,
    ) -> None:
        """Train and score the cells of the papers' tables. Stopped anywhere, the same command goes on.

        -c, --trainer.*, --model.* and --data.* pass through to every run that has them.
        With a stage before it, as in --action.data.batch_size, an option goes to that stage alone.

        Args:
            tables: svgan-table1 to 5, or geometry-table1 to 5.
            data: The folder that holds the datasets' folders.
            out: Where the tables and their runs go. Several copies of the command that share it divide the work.
            seeds: Run each cell this many times, for a mean and a spread.
            quick: Small networks and few steps, with built-in data for what is missing. Not comparable with the paper.
            dry_run: List the cells, what is done and what is missing, and run nothing.
            json: Print JSON in place of the tables.
        """
        chosen = {name: get_table(name) for name in tables}
        require_at_least(1, seeds=seeds)
        if data is not None and not (data and expand_home(data).is_dir()):
            raise UserError(f"--data {data} is not a folder. Name the one that holds the datasets' folders.")
        quieten_libraries()
        plan = Plan(expand_home(data) if data else None, expand_home(out), quick, seeds, overrides)
        reproduction = Reproduction(chosen, plan)
        failed = {} if dry_run else reproduction.run()
        filled = {name: (table, results_of(plan, table, failed), quick) for name, table in chosen.items()}
        if json:
            print(dumps({name: as_json(*table) for name, table in filled.items()}, indent=2))
        elif dry_run:
            print("\n".join(reproduction.dry_run()))
        else:
            print(*(as_markdown(*table) for table in filled.values()), f"Tables and charts: {plan.out}", sep="\n")
        if failed:
            causes = "".join(f"\n  {job.name}: {cause}" for job, cause in failed.items())
            raise UserError(f"{len(failed)} of the runs failed. The same command tries them again.{causes}")

    run_function(reproduce, own)
