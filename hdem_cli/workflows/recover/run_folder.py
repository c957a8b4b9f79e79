"""The files that a recovery leaves beside the voltages."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from hdem_cli.grid.calibration import write_calibration
from hdem_cli.measurements.side_tables import write_table
from hdem_cli.storage import write_text
from hdem_cli.workflows.recover.findings import Findings
from hdem_cli.workflows.recover.page import render_page


def write_run_folder(folder: Path, findings: Findings, taken: Sequence[Path]) -> list[Path]:
    """A file whose name is `taken`, by an input or the voltages, gets a number."""
    reserved, written = {path.expanduser().resolve() for path in taken}, []

    def free(name: str) -> Path:
        path = folder / name
        choices = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
        written.append(next(choice for choice in choices if choice.resolve() not in reserved))
        return written[-1]

    if (calibration := findings.job.learnt.calibration) is not None:
        write_calibration(calibration, free("calibration.h5"))
    write_table(free("events.csv"), findings.events)
    write_table(free("sags.csv"), findings.sags)
    if findings.job.request.check:
        write_table(free("check.csv"), findings.check)
    write_text(free("report.html"), render_page(findings))
    return written
