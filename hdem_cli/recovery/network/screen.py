"""A quick first search for a fault's place and size, by the shape of its sag at the sensors."""

from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.grid.faults import Faults, Places
from hdem_cli.grid.impedance import Impedance
from hdem_cli.measurements.types import Array

TYPICAL_REACTANCE, REACTANCE_SPREAD = 0.03, 1.3  # a log-normal prior, in pu on 100 MVA
REACTANCES = np.geomspace(0.0005, 1.0, 96)
CURRENT_LAG = np.exp(-1j * np.radians(85))
SHAPE_ERROR, SIZE_ERROR = 0.07, 0.12
BY_SHAPE, BY_SIZE = 250, 24  # places kept after each test


@dataclass(frozen=True)
class Evidence:
    """One fault's measured depths, on the network's buses."""

    bus: Array
    depth: Array
    variance: Array
    age: Array  # seconds since the fault began
    machine_bus: Array
    swing: Array  # of each of those machines, afterwards
    swing_noise: Array
    log_prior: Array  # (places,)

    def deepest(self, count: int) -> "Evidence":
        """At most `count` sensors: mostly the deepest, which tell most, and some from all the rest."""
        if len(self.bus) <= count:
            return self
        order, near = np.argsort(self.depth), 2 * count // 3
        chosen = np.concatenate([order[:near], order[np.linspace(near, len(order) - 1, count - near).astype(int)]])
        return replace(self, **{name: getattr(self, name)[chosen] for name in ("bus", "depth", "variance", "age")})


def screen(impedance: Impedance, places: Places, evidence: Evidence) -> tuple[Array, Array]:
    """The likeliest places, best first, and the fault's reactance at each."""
    voltage, depth = impedance.voltage, evidence.depth
    error = np.sqrt(evidence.variance + SHAPE_ERROR**2 * (depth**2 + 0.05 * np.mean(depth**2)))
    per_current = impedance.rows(evidence.bus) / (voltage[evidence.bus] * error)[:, None]
    shapes = -(per_current * (voltage / np.abs(voltage) * CURRENT_LAG)).real.T
    seen, along = depth / error, places.along
    match, power = shapes @ seen, (shapes**2).sum(axis=1)
    match = places.blend(match[places.source], match[places.target]).clip(0)
    across = np.einsum("ij,ij->i", shapes[places.source], shapes[places.target])
    power = (1 - along) ** 2 * power[places.source] + along**2 * power[places.target] + 2 * along * (1 - along) * across
    power += 1e-300
    # Errors in the case are shared by sensors, so many of them do not multiply the evidence.
    misfit = seen @ seen - match**2 / power
    score = -0.5 * misfit / max(1, misfit.min() / min(len(seen), 10)) + evidence.log_prior
    chosen = _best(score, BY_SHAPE)

    faults = Faults(impedance, places[chosen])
    current = np.abs(faults.voltage[:, None] / (faults.own[:, None] + 1j * REACTANCES))
    needed = (match[chosen] / power[chosen])[:, None]
    cost = (current - needed) ** 2 / ((SIZE_ERROR * needed) ** 2 + 1 / power[chosen, None])
    cost += (np.log(REACTANCES / TYPICAL_REACTANCE) / REACTANCE_SPREAD) ** 2
    kept = _best(score[chosen] + np.logaddexp.reduce(-0.5 * cost, axis=1), BY_SIZE)
    return chosen[kept], REACTANCES[cost[kept].argmin(axis=1)]


def _best(score: Array, count: int) -> Array:
    order = np.argsort(-score, kind="stable")[:count]
    return order[score[order] > score[order[0]] - 100]
