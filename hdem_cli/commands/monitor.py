"""`hdem monitor`: what changed, and where, against an identified model."""

from pathlib import Path
from typing import Any

from hdem_cli.errors import InputError
from hdem_cli.measurements.sources import list_files
from hdem_cli.storage import check_output
from hdem_cli.workflows.monitor import monitor
from hdem_cli.workflows.monitored import FILES, Monitored

_ALARMS_SHOWN = 10


def main(settings: dict[str, Any], folder: Path) -> None:
    arguments = dict(settings)
    out, overwrite, plots = (arguments.pop(key) for key in ("out", "overwrite", "plots"))
    inputs = []
    for key in ("model", "data", "reference", "channels", "network"):
        if (given := arguments[key]) is not None:
            is_series = key in ("data", "reference")
            arguments[key] = [str(path) for path in given] if is_series and isinstance(given, list) else str(given)
            inputs += list_files(arguments[key]) if is_series else [Path(arguments[key])]
    out = folder if out is None else Path(str(out))
    if out.suffix.lower() == ".csv" or out.is_file():
        raise InputError(f"out={out}: the results are several files, so give a folder")
    for name in FILES:
        check_output(out / name, overwrite or out == folder, inputs)
    found = monitor(**arguments)
    found.save(out, plots)
    print(*_summary(found), f"Wrote {out}", sep="\n")


def _summary(found: Monitored) -> list[str]:
    scan, alarms = found.watch.scan, found.watch.alarms
    count = {0: "No alarm", 1: "1 alarm"}.get(len(alarms), f"{len(alarms):,} alarms")
    lines = [*found.notes, f"{count} in {scan.judged:,.0f} s of data, judged {scan.window:.4g} s at a time."]
    for number, alarm in enumerate(alarms[:_ALARMS_SHOWN], start=1):
        lines.append(f"Alarm {number}, from {found.clock.label(alarm.start)} to {found.clock.label(alarm.end)}:")
        for rank, (suspect, nats, size) in enumerate(zip(alarm.suspects[:3], alarm.nats, alarm.size, strict=False), 1):
            lines.append(f"  {rank}. {scan.name(suspect)}, {scan.detail(suspect, size)} (evidence {nats:,.0f})")
    return lines
