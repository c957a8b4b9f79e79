"""How the grid answers a sudden current: the inverse of its admittance matrix with loads and machines on the diagonal.

Loads count as admittances and each machine as its subtransient reactance. An "element" is a branch, or all the
machines at one bus.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu, spsolve

from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array

TYPICAL_REACTANCE = 0.25  # on the machine's own base, where the case gives none
FLUX_DECAY = 1.15  # a few cycles into a fault, a machine is this much weaker than at its first instant
STIFF = 20.0  # regulators make machines about this much stronger once they have acted


@dataclass(frozen=True)
class Elements:
    """Branches first, then machine buses."""

    network: Network

    @property
    def branches(self) -> int:
        return len(self.network.branches.labels)

    @cached_property
    def machine_buses(self) -> Array:
        return np.unique(self.network.machines.bus)

    @cached_property
    def generation(self) -> Array:
        """(buses,) complex power."""
        power = np.zeros(self.network.size, complex)
        np.add.at(power, self.network.machines.bus, self.network.machines.power)
        return power

    @cached_property
    def admittance(self) -> Array:
        machines = self.network.machines
        reactance = np.nan_to_num(machines.reactance, nan=TYPICAL_REACTANCE).clip(0.005, 100)
        strength = machines.rating / (FLUX_DECAY * reactance)
        at_buses = np.bincount(machines.bus, strength)[self.machine_buses]
        return np.concatenate([1 / self.network.branches.impedance, -1j * at_buses])

    @cached_property
    def incidence(self) -> sparse.csr_array:
        """(elements, buses): gives the voltage across each element."""
        branches, each = self.network.branches, np.arange(len(self.admittance))
        values = np.concatenate([1 / np.abs(branches.tap), np.ones(len(self.machine_buses)), -np.ones(self.branches)])
        rows = np.concatenate([each, each[: self.branches]])
        columns = np.concatenate([branches.source, self.machine_buses, branches.target])
        return sparse.csr_array((values, (rows, columns)), shape=(len(each), self.network.size))

    @cached_property
    def voltage(self) -> Array:
        """The case's voltages with transformers' phase shifts turned out of them, so that the matrix is symmetric."""
        network = self.network
        shift = np.angle(network.branches.tap)
        if not shift.any():
            return network.buses.voltage
        ends = self.incidence[: self.branches].sign()
        weighted = ends.T * np.abs(self.admittance[: self.branches])
        turn = spsolve((weighted @ ends + 1e-6 * sparse.eye_array(network.size)).tocsc(), weighted @ shift)
        return network.buses.voltage * np.exp(-1j * turn)

    @cached_property
    def load_admittance(self) -> Array:
        return self.network.buses.load.conj() / np.abs(self.voltage) ** 2

    @cached_property
    def to_ground(self) -> Array:
        branches, size = self.network.branches, self.network.size
        at_source = np.bincount(branches.source, branches.charging / np.abs(branches.tap) ** 2, size)
        charging = at_source + np.bincount(branches.target, branches.charging, size)
        return self.network.buses.shunt + self.load_admittance + 0.5j * charging


class Impedance:
    """The matrix Z, with each element's admittance times `scale`. Columns are solved for as they are needed."""

    def __init__(self, elements: Elements, scale: Array | float = 1.0) -> None:
        self.elements = elements
        self.voltage = elements.voltage
        self.admittance = elements.admittance * scale
        matrix = (elements.incidence.T * self.admittance) @ elements.incidence + sparse.diags_array(elements.to_ground)
        self._factors = splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01)
        self._columns: dict[int, Array] = {}

    def solve(self, currents: Array) -> Array:
        """Z @ currents, along the last axis."""
        flat = currents.reshape(-1, currents.shape[-1]).astype(complex, copy=False)
        # Small batches stay in the cache.
        parts = [self._factors.solve(part.T).T for part in np.array_split(flat, 1 + flat.size // 200_000)]
        return np.concatenate(parts).reshape(currents.shape)

    def rows(self, buses: Array) -> Array:
        """Z[buses], which by symmetry are also its columns."""
        if new := list(set(buses.tolist()) - self._columns.keys()):
            currents = np.zeros((len(new), len(self.voltage)), complex)
            currents[np.arange(len(new)), new] = 1
            self._columns |= zip(new, self.solve(currents), strict=True)
        return np.array([self._columns[bus] for bus in buses.tolist()], complex).reshape(len(buses), len(self.voltage))

    def relative(self, change: Array) -> Array:
        """A small complex change of voltage, as a share of each bus's: the real part is that of the magnitude."""
        return change / self.voltage

    def machine_response(self, machines: Array) -> Array:
        """(machines, buses): the complex change of voltage per relative change of each machine's internal voltage."""
        buses = self.elements.machine_buses[machines]
        return self.rows(buses) * (self.admittance[self.elements.branches + machines] * self.voltage[buses])[:, None]


def load_response(elements: Elements, exact_at: Array, extra: int) -> Array:
    """(buses, k): a square root of the covariance of relative voltage when each load moves by its own size.

    It is Nystrom's approximation, exact towards the buses `exact_at`, with `extra` more directions.
    """
    is_machine = np.arange(len(elements.admittance)) >= elements.branches
    regulated = Impedance(elements, np.where(is_machine, STIFF, 1.0))
    current = elements.load_admittance * elements.voltage
    current = current - 0.03j * elements.voltage * (np.abs(current).mean() + 1e-6)  # no bus is perfectly still
    probes = np.zeros((len(exact_at), len(current)))
    probes[np.arange(len(exact_at)), exact_at] = 1
    probes = np.vstack([probes, np.random.default_rng(0).standard_normal((min(extra, len(current)), len(current)))])
    loads = np.linalg.qr((regulated.solve(probes / elements.voltage) * current).real.T)[0]
    response = regulated.relative(regulated.solve(loads.T * current)).real.T
    return response @ np.linalg.eigh(response.T @ response)[1]
