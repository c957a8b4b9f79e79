"""Reproduce Figs. 4 to 9, Tables I and II and the claims of the Hd-Deep-EM paper. Run again, it resumes."""

import argparse
import sys
from pathlib import Path

import pandas as pd

from hdem_cli.commands.arguments import quote
from hdem_cli.commands.exits import one_line_errors
from hdem_cli.commands.sweep import run_sweep
from hdem_cli.errors import InputError
from hdem_cli.experiments.metrics import find_metrics
from hdem_cli.experiments.paper_plan import FULL, QUICK
from hdem_cli.workflows.classify import read_classifications
from hdem_cli.workflows.paper import copy_to_manual, write_results

MANUAL_PAGE = Path(__file__).resolve().parent.parent / "docs/paper.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one seed, and fewer runs of the slow methods")
    parser.add_argument("--out", type=Path, default=Path("outputs/paper"))
    parser.add_argument("--workers", type=int, default=-1, help="processes; by default one for each core")
    parser.add_argument("--update-manual", action="store_true", help="then copy the results into docs/")
    options = parser.parse_args()
    plan = QUICK if options.quick else FULL

    def sweep(command: str, jobs: list[list[str]]) -> list[Path]:
        launcher = ["hydra/launcher=joblib", f"hydra.launcher.n_jobs={options.workers}"]
        outcome = run_sweep(command, jobs, [*launcher, f"hydra.sweep.dir={quote(options.out / command)}"])
        print(outcome.summary(), file=sys.stderr)
        failed.extend(outcome.failed)
        return outcome.done

    failed: list[str] = []
    runs, classified = sweep("run", plan.runs()), sweep("classify", plan.classifications())
    if runs and classified:
        metrics = [found for folder in runs for found in find_metrics(folder)]
        print(write_results(metrics, pd.concat(map(read_classifications, classified)), options.out))
        print(f"\nFigures, tables and claims.md are in {options.out}")
    if failed:
        raise InputError(f"{len(failed)} of the jobs failed and are left out; the same command runs only those again")
    if options.update_manual:
        copy_to_manual(options.out, MANUAL_PAGE)


if __name__ == "__main__":
    with one_line_errors("reproduce_paper"):
        main()
