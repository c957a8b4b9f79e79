"""What past faults showed of a grid, kept so that each event improves the next.

A calibration holds the evidence and not the fit, by bus number and branch label. So it stays valid when the case is
updated, and a fault that was placed wrongly at first can be placed again in the light of later ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array
from hdem_cli.storage import create_hdf5, open_hdf5

FORMAT_VERSION = 1
SAME_GRID = 0.7  # share of branches in common
_TEXTS = ("buses", "opened", "machines")
_NUMBERS = ("depth", "variance", "age", "opened_odds", "swing", "swing_noise")


@dataclass(frozen=True)
class SeenFault:
    time: float
    buses: tuple[str, ...]  # numbers; each has one value in the next three arrays
    depth: Array  # the change as a share of the voltage before
    variance: Array
    age: Array  # seconds since the fault began
    opened: tuple[str, ...]  # lines that the lasting step suggests were opened to clear it
    opened_odds: Array  # the log of the factor by which each is likelier, as the place, than a bus
    machines: tuple[str, ...]  # bus numbers
    swing: Array  # how far each one's internal voltage moved afterwards
    swing_noise: Array
    known_place: str = ""  # "bus 12" or "branch 4-7", if a relay said

    def is_same(self, other: "SeenFault") -> bool:
        """Event files often all start at time 0, so the depths must agree too."""
        if abs(self.time - other.time) > 0.05:
            return False
        _, ours, theirs = np.intersect1d(self.buses, other.buses, return_indices=True)
        difference = (self.depth[ours] - other.depth[theirs]) ** 2
        allowed = self.variance[ours] + (0.02 * self.depth[ours]) ** 2
        return len(ours) > 0 and bool(np.mean(difference / allowed) < 1)


@dataclass(frozen=True)
class Calibration:
    branches: tuple[str, ...]  # the case's labels, which tell one grid from another
    faults: tuple[SeenFault, ...]  # oldest first

    def for_network(self, network: Network) -> "Calibration":
        """Without the faults that were seen only at buses which this case lacks."""
        labels, numbers = network.branches.labels, set(network.buses.numbers)
        if len(set(labels) & set(self.branches)) < SAME_GRID * min(len(labels), len(self.branches)):
            raise InputError("calibration= was made for another grid: few of its branches are in this case")
        return Calibration(labels, tuple(fault for fault in self.faults if numbers.intersection(fault.buses)))

    def extended(self, seen: Sequence[SeenFault]) -> "Calibration":
        """A fault that is run again counts once, and keeps the place that a relay gave it."""
        others, added = list(self.faults), []
        for fault in seen:
            twin = next((old for old in others if fault.is_same(old)), fault)
            others = [old for old in others if old is not twin]
            added.append(replace(fault, known_place=fault.known_place or twin.known_place))
        return replace(self, faults=(*others, *added))


def write_calibration(calibration: Calibration, path: Path) -> None:
    with create_hdf5(path, "calibration", FORMAT_VERSION) as file:
        file["branches"] = np.array(calibration.branches, dtype=h5py.string_dtype())
        faults = file.create_group("faults")
        for number, fault in enumerate(calibration.faults):
            group = faults.create_group(f"{number:05}")
            group.attrs.update(time=fault.time, known_place=fault.known_place)
            for name in _TEXTS:
                group[name] = np.array(getattr(fault, name), dtype=h5py.string_dtype())
            for name in _NUMBERS:
                group[name] = getattr(fault, name)


def read_calibration(path: Path) -> Calibration:
    with open_hdf5(path, "calibration", FORMAT_VERSION) as file:
        faults = tuple(_read_fault(group) for _, group in sorted(file["faults"].items()))
        return Calibration(tuple(file["branches"].asstr()[:]), faults)


def _read_fault(group: h5py.Group) -> SeenFault:
    fields: dict[str, Any] = {name: tuple(group[name].asstr()[:]) for name in _TEXTS}
    fields |= {name: group[name][:] for name in _NUMBERS}
    return SeenFault(time=float(group.attrs["time"]), known_place=group.attrs["known_place"], **fields)
