"""Full-rate voltages at every bus from a user's PMU and SCADA exports: read, fit, check, write, report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdem_cli.measurements.sources import Source, list_files
from hdem_cli.measurements.types import Recovery
from hdem_cli.measurements.writing import check_format, write_recovery
from hdem_cli.recovery.interface import Learnt, Method
from hdem_cli.storage import check_output
from hdem_cli.workflows.recover.findings import Findings
from hdem_cli.workflows.recover.job import Job, Request, fit
from hdem_cli.workflows.recover.run_folder import write_run_folder

LARGEST_DEFAULT_CSV = 20_000_000  # values
_DEFAULT_NAMES = ("recovered.csv", "recovered.h5")


@dataclass(frozen=True)
class Recovered:
    """The tables are those of the command's CSV files."""

    vm: pd.DataFrame | None  # a row for each PMU frame, a column for each bus; None with keep=False
    vm_std: pd.DataFrame | None  # None too from a method with no error bars
    check: pd.DataFrame
    events: pd.DataFrame
    sags: pd.DataFrame
    learnt: Learnt  # the delay, the noise, the calibration and the warnings
    summary: str
    files: tuple[Path, ...]


def recover(
    pmu: Source,
    scada: Source,
    *,
    method: str | Mapping[str, Any] | Method | None = None,
    network: str | Path | None = None,
    outages: str | Path | Sequence[str] | None = None,
    faults: str | Path | pd.DataFrame | None = None,
    calibration: str | Path | None = None,
    channels: str | Path | pd.DataFrame | Mapping[str, str] | None = None,
    timezone: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
    start: object = None,
    end: object = None,
    buses: str | int | Sequence[str | int] | None = None,
    check: bool = True,
    out: str | Path | None = None,
    overwrite: bool = False,
    folder: str | Path | None = None,
    keep: bool = True,
    **settings: Any,
) -> Recovered:
    """Recover every bus at every PMU frame. The arguments are the keys of `hdem recover`, and:

    `folder` receives the report, the tables and the calibration, and the voltages unless `out` is given.
    `keep=False` leaves the voltages out of the result, for records too long to hold.
    `method` is a name, a config with a `_target_`, or an object with `fit`. `settings` go to the first two.
    """
    request = Request(
        pmu, scada, method, settings, network, outages, faults, calibration, channels, timezone, dayfirst,
        start, end, buses, check,
    )  # fmt: skip
    named = (network, outages, faults, calibration, channels)
    inputs = [
        *list_files(pmu),
        *list_files(scada),
        *(Path(name).expanduser() for name in named if isinstance(name, str | Path)),
    ]
    path = None if out is None else Path(out).expanduser()
    choices = [path] if path else [Path(folder, name) for name in _DEFAULT_NAMES] if folder else []
    for choice in choices:
        check_format(choice)
        check_output(choice, overwrite, inputs)

    job = fit(request)
    if choices:
        is_small = (job.frames.stop - job.frames.start) * len(job.shown) <= LARGEST_DEFAULT_CSV
        path = choices[0 if is_small else -1]
    findings = Findings(job)
    vm, vm_std = _drain(job, findings.stream(), path, keep)
    files = [path] if path else []
    if folder is not None:
        files += write_run_folder(Path(folder), findings, taken=[*inputs, *files])
    return Recovered(
        vm, vm_std, findings.check, findings.events, findings.sags, job.learnt, findings.summary(), tuple(files)
    )


def _drain(
    job: Job, blocks: Iterator[Recovery], path: Path | None, keep: bool
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """Take each block once, to the file and to the tables of voltages and standard deviations."""
    time, tables = job.inputs.measurements.pmu.time[job.frames], {}

    def copied() -> Iterator[Recovery]:
        row = 0
        for block in blocks:
            for name, values in (("mean", block.mean), ("std", block.std)):
                if keep and values is not None:
                    if name not in tables:
                        tables[name] = np.empty((len(time), len(job.shown)))
                    tables[name][row : row + len(values)] = values
            row += len(block.time)
            yield block

    if path:
        write_recovery(path, copied(), job.inputs.clock, job.units)
    else:
        for _ in copied():
            pass
    columns = pd.Index([job.buses[index] for index in job.shown], name="bus")
    frames = {
        name: pd.DataFrame(values, job.inputs.clock.stamps(time), columns, copy=False)
        for name, values in tables.items()
    }
    return frames.get("mean"), frames.get("std")
