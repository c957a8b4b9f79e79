"""`hdem place`: where the next PMUs should go."""

from pathlib import Path
from typing import Any

from hdem_cli.measurements.side_tables import write_table
from hdem_cli.report.placement import draw_placement
from hdem_cli.resources import DATA
from hdem_cli.workflows.place import place

_MOST_PRINTED = 30


def main(settings: dict[str, Any], folder: Path) -> None:
    network = DATA / "case_ACTIVSg200.m" if settings["network"] is None else Path(str(settings["network"]))
    table = place(network, **{key: settings[key] for key in ("count", "existing", "candidates", "outages")})
    write_table(folder / "placement.csv", table)
    draw_placement(table, folder / "placement")
    print(f"New PMUs for {network.name}, best first. Errors are shares of the voltages' variance.")
    formats = {"kv": "{:g}".format, "expected_error": "{:.4f}".format, "random_error": "{:.4f}".format}
    print(table.to_string(index=False, na_rep="", max_rows=_MOST_PRINTED, formatters=formats))
    print(f"Wrote placement.csv, placement.png and placement.pdf in {folder}")
