"""`hdem report`"""

from pathlib import Path
from typing import Any


def main(settings: dict[str, Any], folder: Path) -> None:
    from hdem_cli.workflows.report import report_runs

    baseline, out = (None if settings[key] is None else str(settings[key]) for key in ("baseline", "out"))
    print(report_runs(Path(str(settings["runs"])), baseline, None if out is None else Path(out)))
