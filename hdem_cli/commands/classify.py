"""`hdem classify`: event identification from PMU, SCADA and merged data."""

from pathlib import Path
from typing import Any

from hdem_cli.workflows.classify import classify, report_classifications


def main(settings: dict[str, Any], folder: Path) -> None:
    print(f"{classify(settings, folder)}\n\nResults are in {folder}")


def after_sweep(folder: Path) -> None:
    print(report_classifications(folder))
