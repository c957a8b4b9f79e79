"""What the engineer knows beside the measurements: the case, its outages, and the faults that relays located."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.grid.case import read_case
from hdem_cli.grid.network import Network
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.side_tables import read_side_table
from hdem_cli.recovery.interface import KnownFault, Place

_BRANCH_COLUMNS = {
    "branch": ("line", "transformer", "outage"),
    "from": ("from bus",),
    "to": ("to bus",),
    "circuit": ("ckt", "circuit id"),
}
_FAULT_COLUMNS = {
    "time": ("timestamp", "start", "date time", "t"),
    "place": ("place_1", "location", "where"),
    "bus": ("bus number", "bus name"),
} | _BRANCH_COLUMNS


def as_list(names: object) -> list[str]:
    """One name, or several."""
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return [str(name).strip() for name in several]


def read_network(case: str | Path, outages: Any) -> Network:
    """`outages` names branches, or a file that lists them."""
    network = read_case(Path(case).expanduser())
    if outages is None:
        return network
    # os.path, because pathlib raises on text that is too long to be a file's name.
    if isinstance(outages, str | Path) and (os.path.isfile(outages) or str(outages).lower().endswith(".csv")):  # noqa: PTH113
        table = read_side_table(outages, _BRANCH_COLUMNS, optional=_BRANCH_COLUMNS)
        outages = [_branch_text(row) for _, row in table.iterrows()]
    try:
        return network.without([index for text in as_list(outages) for index in network.branch_indices(text)])
    except InputError as error:
        raise InputError(f"outages=: {error}") from error


def read_faults(source: str | Path | pd.DataFrame, network: Network, clock: Clock) -> tuple[KnownFault, ...]:
    table = read_side_table(source, _FAULT_COLUMNS, optional=_FAULT_COLUMNS.keys() - {"time"})
    faults = []
    for number, row in table.iterrows():
        try:
            faults.append(KnownFault(clock.parse(row["time"], "time"), _place(row, network)))
        except InputError as error:
            name = "faults" if isinstance(source, pd.DataFrame) else source
            raise InputError(f"{name}, row {number}: {error}") from error
    return tuple(faults)


def place_name(place: Place, network: Network) -> str:
    """As `faults=` takes it."""
    if not place.is_branch:
        return f"bus {network.buses.numbers[place.index]}"
    branches = network.branches
    return f"{'line' if branches.is_line[place.index] else 'transformer'} {branches.labels[place.index]}"


def _branch_text(row: pd.Series) -> str:
    ends = row["branch"] or (f"{row['from']}-{row['to']}" if row["from"] or row["to"] else "")
    return f"{ends}:{row['circuit']}" if ends and row["circuit"] else ends


def _place(row: pd.Series, network: Network) -> Place:
    if branch := _branch_text(row):
        return Place(True, network.branch_index(branch))
    text = row["place"] or row["bus"]
    if not text:
        raise InputError("no place is given; the columns should be time and place, as in 12.5,bus 7 or 12.5,line 4-7")
    number = re.sub(r"(?i)^bus\s+", "", text)
    # The case may have a bus named "Bus 7" that is not number 7; events.csv means the number.
    bus = network.find_buses([number if number in network.buses.numbers else text])[0]
    if bus >= 0:
        return Place(False, int(bus))
    if re.search(r"[-\u2013]|\sto\s", text):
        return Place(True, network.branch_index(text))
    raise InputError(f"the case has no energised bus called {text!r}")
