"""How a fault's sag depends on what the case may have wrong.

The causes, in order: the log admittance of each chosen element; each chosen machine's weakening as the fault goes on;
each chosen machine's angle; and the few causes named in `DIRECT`, whose effect on every bus is held whole.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdem_cli.grid.faults import Faults
from hdem_cli.measurements.types import Array

DIRECT = ("machines", "weakening", "active loads", "reactive loads", "angles", "load size", "reactance", "spot")
SHARED_DIRECT = 4  # the first so many are the same in every fault
STEP = 0.01


def weakening(age: Array | float) -> Array:
    """How far the machines' flux has decayed, against its state three cycles into a fault."""
    return np.log((np.maximum(age, 0) + 0.02) / 0.07)


def influential_elements(faults: Faults, reactance: Array, most: int) -> Array:
    """The elements that absorb most of the fault's power, in order of index."""
    impedance = faults.impedance
    across = impedance.elements.incidence @ faults.change(reactance).T
    return np.sort(np.argsort(-np.abs(impedance.admittance) * (np.abs(across) ** 2).max(axis=1))[:most])


@dataclass(frozen=True)
class Sensitivity:
    faults: Faults
    reactance: Array  # (places,)
    elements: Array

    @cached_property
    def machines(self) -> slice:
        """Where the machines lie among the chosen elements."""
        return slice(int(np.searchsorted(self.elements, self.faults.impedance.elements.branches)), len(self.elements))

    @cached_property
    def _change(self) -> Array:
        return self.faults.change(self.reactance)

    @cached_property
    def depth(self) -> Array:
        """(places, buses)."""
        return self.faults.depth(self.reactance)

    @cached_property
    def to_depth(self) -> Array:
        """(places, buses): the real part of this times a small change of voltage is the change of depth."""
        voltage = self.faults.impedance.voltage
        return np.exp(-1j * np.angle(voltage + self._change)) / np.abs(voltage)

    @cached_property
    def _currents(self) -> Array:
        """(places, elements): what the fault adds to each element's current."""
        impedance = self.faults.impedance
        return impedance.admittance * (impedance.elements.incidence @ self._change.T).T

    def _respond(self, drawn: Array) -> Array:
        """The complex change of depth from currents (places, k, buses) drawn while the fault is on."""
        return -self.faults.during(self.faults.impedance.solve(drawn), self.reactance) * self.to_depth[:, None]

    @cached_property
    def _direct(self) -> Array:
        faults, grid = self.faults, self.faults.impedance.elements
        machines = np.zeros_like(self._change)
        machines[:, grid.machine_buses] = self._currents[:, grid.branches :]
        # A load that is not an admittance draws this much more current, per unit of its exponent.
        extra = (grid.voltage + self._change) * -self.depth
        loads = grid.load_admittance
        drawn = np.stack([machines, loads.real * extra, 1j * loads.imag * extra, loads * self._change], axis=1)
        machine, active, reactive, size = self._respond(drawn).swapaxes(0, 1)
        moved = replace(faults, places=replace(faults.places, along=faults.places.along + STEP))
        spot = (moved.depth(self.reactance) - self.depth) / STEP * (faults.places.branch >= 0)[:, None]
        deeper = (faults.depth(self.reactance * np.exp(STEP)) - self.depth) / STEP
        parts = (machine.real, machine.real, active.real, reactive.real, machine.imag, size.real, deeper, spot)
        return np.stack(parts, axis=-1)

    def jacobian(self, buses: Array, age: Array) -> Array:
        """(places, sensors, causes), for sensors at `buses` that were read `age` seconds into the fault."""
        faults, impedance = self.faults, self.faults.impedance
        incidence = impedance.elements.incidence[self.elements]
        healthy = (incidence @ impedance.rows(buses).T).T.astype(np.complex64)
        to_fault = (incidence @ faults.column.T).T.astype(np.complex64)
        diverted = (faults.column[:, buses] / (faults.own + 1j * self.reactance)[:, None]).astype(np.complex64)
        effect = diverted[..., None] * to_fault[:, None] - healthy
        effect *= self.to_depth[:, buses, None].astype(np.complex64)
        effect *= self._currents[:, None, self.elements].astype(np.complex64)
        machines, decay = effect[..., self.machines], weakening(age)
        direct = self._direct[:, buses]
        direct[..., DIRECT.index("weakening")] *= decay
        return np.concatenate([effect.real, machines.real * decay[:, None], machines.imag, direct], axis=-1, dtype="f4")

    def effect(self, causes: Array, age: float) -> Array:
        """(places, k, buses): the change of depth at every bus from causes (places, k, causes)."""
        count, machines = len(self.elements), self.machines.stop - self.machines.start
        sizes, weakenings, angles, direct = np.split(causes.copy(), np.cumsum([count, machines, machines]), axis=-1)
        decay = weakening(age)
        direct[..., DIRECT.index("weakening")] *= decay
        factors = sizes.astype(complex)
        factors[..., self.machines] += weakenings * decay - 1j * angles
        currents = (factors * self._currents[:, None, self.elements]).reshape(-1, count)
        drawn = currents @ self.faults.impedance.elements.incidence[self.elements]
        return self._respond(drawn.reshape(*causes.shape[:2], -1)).real + direct @ self._direct.swapaxes(1, 2)
