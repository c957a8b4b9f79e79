"""`hdem run`"""

from pathlib import Path
from typing import Any


def main(settings: dict[str, Any], folder: Path) -> None:
    from hdem_cli.workflows.run import run_experiment, summary

    print(summary(run_experiment(settings, folder)))
    print(f"\nResults are in {folder}")


def after_sweep(folder: Path) -> None:
    from hdem_cli.workflows.report import report_runs

    print(report_runs(folder))
