"""A power-flow case, reduced to what is in service. Quantities are per unit on the system base."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdem_cli.errors import InputError
from hdem_cli.grid.names import Directory
from hdem_cli.grid.power_flow import solve_power_flow
from hdem_cli.measurements.types import Array

UNKNOWN = -1
DE_ENERGISED = -2


@dataclass(frozen=True)
class Buses:
    """Energised buses. The star point of a three-winding transformer is one too, marked `internal`."""

    numbers: tuple[str, ...]
    names: tuple[str, ...]
    base_kv: Array
    voltage: Array  # complex, the solved case's
    load: Array  # complex power drawn
    shunt: Array  # complex admittance: fixed, switched and magnetising
    internal: Array  # bool


@dataclass(frozen=True)
class Branches:
    """Lines and transformer windings, in MATPOWER's pi model: the tap is at the `source` end."""

    labels: tuple[str, ...]  # "source-target", with ":circuit" where several join the same buses
    source: Array  # bus index
    target: Array
    impedance: Array  # complex, never zero
    charging: Array  # total susceptance
    tap: Array  # complex
    is_line: Array  # bool


@dataclass(frozen=True)
class Machines:
    bus: Array  # bus index
    power: Array  # complex
    rating: Array  # the machine's own base
    reactance: Array  # subtransient, on its own base; NaN where the case gives none


@dataclass(frozen=True)
class Network:
    buses: Buses
    branches: Branches
    machines: Machines
    de_energised: tuple[tuple[str, str, float], ...] = ()  # number, name and kV of each bus that was left out
    open_branches: tuple[str, ...] = ()  # the label of each branch that was left out

    @property
    def size(self) -> int:
        return len(self.buses.numbers)

    def admittance(self) -> sparse.csc_array:
        """The bus admittance matrix of branches and shunts, without loads or machines."""
        branches, every = self.branches, np.arange(self.size)
        source, target, tap = branches.source, branches.target, branches.tap
        series = 1 / branches.impedance
        own = series + 0.5j * branches.charging
        values = np.concatenate([own / abs(tap) ** 2, -series / tap.conj(), -series / tap, own, self.buses.shunt])
        rows = np.concatenate([source, source, target, target, every])
        columns = np.concatenate([source, target, source, target, every])
        return sparse.csc_array((values, (rows, columns)), shape=(self.size, self.size))

    def adjacency(self) -> sparse.csr_array:
        """How many branches join each pair of buses; symmetric."""
        ends = (self.branches.source, self.branches.target)
        joined = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(self.size, self.size))
        return joined + joined.T

    @cached_property
    def islands(self) -> Array:
        """For each bus, the number of its island, from 0."""
        return connected_components(self.adjacency(), directed=False)[1]

    def largest_machine_buses(self) -> Array:
        """For each island, the bus of its largest machine."""
        buses = self.machines.bus[np.argsort(-self.machines.rating, kind="stable")]
        return buses[np.unique(self.islands[buses], return_index=True)[1]]

    @cached_property
    def _directory(self) -> Directory:
        live = zip(self.buses.numbers, self.buses.names, self.buses.base_kv, strict=True)
        return Directory([*live, *self.de_energised])

    def find_buses(self, names: Iterable[str]) -> Array:
        """The index of the bus that each name means, else `UNKNOWN` or `DE_ENERGISED`."""
        found = [self._directory.find(name) for name in names]
        indices = np.array([UNKNOWN if index is None else index for index in found], int)
        return np.where(indices >= self.size, DE_ENERGISED, indices)

    def bus_indices(self, names: Sequence[str]) -> Array:
        """The index of each bus, given by its number, its name, or a spelling such as "Bus 12"."""
        indices = self.find_buses(names)
        if unknown := list(compress(names, indices == UNKNOWN)):
            raise InputError(
                f"the case has no single bus called {_first_few(unknown)}; use its bus numbers, "
                "or map channels to them with channels=map.csv (columns channel, bus)"
            )
        if dark := list(compress(names, indices == DE_ENERGISED)):
            raise InputError(f"the case has bus {_first_few(dark)} isolated or de-energised")
        return indices

    def branch_indices(self, text: str) -> list[int]:
        """The branch called "4-7" or "4-7:2", or the windings of transformer "4-7-9"; none if it is out already."""
        labels = self.branches.labels + self.open_branches
        return [index for index in self._directory.find_branches(text, labels) if index < len(self.branches.labels)]

    def branch_index(self, text: str) -> int:
        """The index of one branch in service."""
        indices = self.branch_indices(text)
        if len(indices) != 1:
            raise InputError(f"branch {text} is {'a three-winding transformer' if indices else 'out of service'}")
        return indices[0]

    def without(self, branch_indices: Iterable[int]) -> "Network":
        """This network with those branches open and its power flow solved again. Indices change; labels do not."""
        closed = ~np.isin(np.arange(len(self.branches.labels)), list(branch_indices))
        if closed.all():
            return self
        # Injections come from the voltages, so that devices which are not modelled keep theirs.
        injection = self.buses.voltage * (self.admittance() @ self.buses.voltage).conj()
        rest = self.energised(closed)
        kept = np.isin(self.buses.numbers, rest.buses.numbers)
        solved = rest.solved(injection[kept], rest.machines.bus, rest.largest_machine_buses())
        # With no solution the operators must have redispatched, and the old voltages remain the best guess.
        return solved or rest

    def energised(self, closed: Array) -> "Network":
        """What the machines reach through the branches marked `closed`."""
        islands = replace(self, branches=_take(self.branches, closed)).islands
        live = np.isin(islands, islands[self.machines.bus])
        closed = closed & live[self.branches.source]
        branches, index = _take(self.branches, closed), np.cumsum(live) - 1
        buses = zip(self.buses.numbers, self.buses.names, self.buses.base_kv.tolist(), strict=True)
        return Network(
            _take(self.buses, live),
            replace(branches, source=index[branches.source], target=index[branches.target]),
            replace(self.machines, bus=index[self.machines.bus]),
            self.de_energised + tuple(compress(buses, ~live)),
            self.open_branches + tuple(compress(self.branches.labels, ~closed)),
        )

    def solved(self, injection: Array, regulated: Array, slack: Array) -> "Network | None":
        """This network with the voltages that give `injection`; None if Newton's method finds none."""
        admittance = self.admittance()
        voltage = solve_power_flow(admittance, self.buses.voltage, injection, regulated, slack)
        if voltage is None:
            return None
        machines = self.machines
        generation = voltage * (admittance @ voltage).conj() + self.buses.load
        np.subtract.at(generation, machines.bus, machines.power)
        share = machines.rating / np.bincount(machines.bus, machines.rating)[machines.bus]
        machines = replace(machines, power=machines.power + share * generation[machines.bus])
        return replace(self, buses=replace(self.buses, voltage=voltage), machines=machines)


_Table = TypeVar("_Table", Buses, Branches)


def _take(table: _Table, keep: Array) -> _Table:
    def rows(column: Any) -> Any:
        return tuple(compress(column, keep)) if isinstance(column, tuple) else column[keep]

    return replace(table, **{field.name: rows(getattr(table, field.name)) for field in fields(table)})


def _first_few(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:4])) + (f" (and {len(names) - 4} more)" if len(names) > 4 else "")
