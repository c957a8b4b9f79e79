"""A located fault's sag at every bus, frame by frame."""

import numpy as np

from hdem_cli.grid.faults import Faults
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.sag import Sag, Sighting
from hdem_cli.recovery.network.locate import DRAWS, PLACES_TO_PREDICT, Location
from hdem_cli.recovery.network.sensitivity import Sensitivity, weakening

LEAST_ERROR = 0.006  # of the depth
FADING_ERROR = 0.25  # of the change during the fault
WIDENING = 1.5  # of the variance, for what the linear model leaves out
MACHINE_MOTION = 0.03
EDGE_ERROR = 0.03


def predict_sag(location: Location, sighting: Sighting, bus: Array, pmus: int, rate: float) -> tuple[Sag, Array]:
    """The sag at the outputs, and its depth at every bus of the network. `bus` is the bus of each PMU and output."""
    fault = sighting.fault
    middle = (fault.clears - fault.begins) / 2 / rate
    at_middle = weakening(middle)
    model, weights, size = location.likeliest(PLACES_TO_PREDICT, 0.01)
    causes = model.causes(size, max(DRAWS // len(weights), round(DRAWS * weights[0] / 2)))
    effects = model.sensitivity.effect(causes, middle)
    depths = np.clip(model.sensitivity.depth + effects[:, 0], -1, 0.1)
    later = model.sensitivity.effect(causes[:, :1], 2 * middle)[:, 0] - effects[:, 0]
    fading = weights @ later / (weakening(2 * middle) - at_middle)
    depth = weights @ depths
    variance = WIDENING * weights @ ((depths - depth) ** 2 + (effects[:, 1:] ** 2).mean(axis=1))
    if not location.fits:
        variance += depth**2 + np.mean(location.evidence.depth**2)

    # Where a sensor saw the fault, its own word counts too: not all of them entered the model.
    evidence = location.evidence
    seen = evidence.depth - fading[evidence.bus] * (weakening(evidence.age) - at_middle)
    surprise = seen - depth[evidence.bus]
    doubt = variance[evidence.bus] + np.maximum(surprise**2 - 4 * evidence.variance, 0)
    trust = doubt / (doubt + evidence.variance)
    depth[evidence.bus] += trust * surprise
    variance[evidence.bus] = doubt * (1 - trust)

    frames = np.arange(fault.frames.start, fault.frames.stop)
    present = fault.present(frames)
    decay = present * (weakening((frames - fault.begins) / rate) - at_middle)
    decay -= present * (present @ decay) / (present @ present)
    at_pmus = bus[sighting.channel[: sighting.pmus]]
    motion = sighting.trace - np.outer(present, sighting.depth[: sighting.pmus]) - np.outer(decay, fading[at_pmus])
    noise = sighting.variance[: sighting.pmus] * (present @ present)
    gain = _motion_gain(model.sensitivity, depth, at_pmus, noise)
    variance += (LEAST_ERROR * depth) ** 2 + (FADING_ERROR * fading) ** 2 * np.mean(decay**2)
    outputs = bus[pmus:]
    weights = np.vstack([depth[outputs], fading[outputs], gain[:, outputs]])
    return Sag(fault, np.column_stack([present, decay, motion]), weights, variance[outputs]), depth


def _motion_gain(sensitivity: Sensitivity, depth: Array, at_pmus: Array, noise: Array) -> Array:
    """(pmus, buses): what the PMUs' remaining motion implies, if it is the machines' or an error in the edges."""
    faults = sensitivity.faults
    machines = sensitivity.elements[sensitivity.machines] - faults.impedance.elements.branches
    buses = faults.impedance.elements.machine_buses[machines]
    likeliest = Faults(faults.impedance, faults.places[:1])
    moved = faults.impedance.machine_response(machines) * depth[buses, None]
    moved = likeliest.during(moved[None], sensitivity.reactance[:1])[0] * sensitivity.to_depth[0] * MACHINE_MOTION
    factor = np.vstack([moved.real, moved.imag, moved.real.sum(axis=0), moved.imag.sum(axis=0), EDGE_ERROR * depth])
    covariance = factor[:, at_pmus].T @ factor
    own = covariance[:, at_pmus]
    return np.linalg.solve(own + np.diag(noise + 0.01 * own.diagonal()), covariance)
