"""`hdem recover`: full-rate voltages from a user's files."""

import sys
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig

from hdem_cli.errors import InputError
from hdem_cli.resources import DATA
from hdem_cli.settings import method_settings
from hdem_cli.workflows.recover import recover

EXAMPLE = {"pmu": DATA / "example-pmu.csv", "scada": DATA / "example-scada.csv"}
EXAMPLE_CASE = DATA / "case_ACTIVSg200.m"
_FILES = ("pmu", "scada", "channels", "network", "faults", "calibration", "out")


def main(settings: dict[str, Any], folder: Path) -> None:
    arguments = {key: settings[key] for key in ("timezone", "dayfirst", "outages", "start", "end", "buses")}
    arguments |= {key: _as_paths(key, settings[key]) for key in _FILES}
    if arguments["pmu"] is None and arguments["scada"] is None:
        arguments |= EXAMPLE | ({"network": EXAMPLE_CASE} if settings["network"] == "example" else {})
        print(f"No pmu= or scada= given, so this is the bundled example in {DATA}.")
    elif arguments["pmu"] is None or arguments["scada"] is None:
        raise InputError("give both pmu= and scada=, or neither to run the example")
    if method := method_settings({"method": {}} | settings):
        arguments["method"] = method | {"_name_": HydraConfig.get().runtime.choices["method"]}

    result = recover(**arguments, check=settings["check"], overwrite=settings["overwrite"], folder=folder, keep=False)
    print(result.summary)
    for warning in result.learnt.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    voltages, *tables, report = result.files
    print(f"Voltages: {voltages}\nReport:   {report}\nBeside it: {', '.join(path.name for path in tables)}")


def after_sweep(folder: Path) -> None:
    """List the disturbances of every job in one table."""
    import pandas as pd

    from hdem_cli.measurements.side_tables import write_table

    paths = sorted(folder.glob("*/events.csv"))
    tables = {path.parent.name: pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths}
    events = pd.concat(tables, names=["job"]).reset_index("job")
    write_table(folder / "events.csv", events)
    print(f"{len(events):,} disturbance(s) in {len(tables):,} job(s): {folder / 'events.csv'}")


def _as_paths(key: str, value: Any) -> Any:
    if isinstance(value, list) and key in EXAMPLE:
        return [Path(str(name)) for name in value]
    if isinstance(value, dict) and key == "channels":
        return value
    if isinstance(value, list | dict | bool) or value == "":
        raise InputError(f"{key}={value} should be the name of a file")
    return None if value is None else Path(str(value))
