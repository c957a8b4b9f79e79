"""`hdem monitor`: what changed, and where, against an identified model."""

from pathlib import Path
from typing import Any

from hdem_cli.commands.results import split_settings
from hdem_cli.workflows.monitor import monitor
from hdem_cli.workflows.monitored import FILES, Monitored

_ALARMS_SHOWN = 10


def main(settings: dict[str, Any], folder: Path) -> None:
    arguments, out = split_settings(settings, folder, ("data", "reference"), ("model", "channels", "network"), FILES)
    found = monitor(**arguments)
    found.save(out, settings["plots"])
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
