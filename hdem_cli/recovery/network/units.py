"""Per unit for the measured buses, and a voltage level for the others."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from hdem_cli.grid.impedance import Elements
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array

TOLERANCE = 0.2  # in the log of a typical reading over the case's voltage
LEAST_DOUBT = 0.003  # pu


def one_per_unit(network: Network, bus: Array, typical: Array) -> Array:
    """What each channel reads at 1 pu: by the base voltage if it is in pu, %, kV or V, else by the case's voltage."""
    kv = network.buses.base_kv[bus, None] * np.array([1, 1e3, 3**-0.5, 1e3 * 3**-0.5])
    bases = np.column_stack([np.ones(len(bus)), kv, np.full(len(bus), 100.0)])
    by_case = np.abs(typical / network.buses.voltage[bus])
    distance = np.abs(np.log(np.maximum(bases, 1e-9) / by_case[:, None]))
    fits = distance < TOLERANCE
    return np.where(fits.any(axis=1), bases[np.arange(len(bus)), fits.argmax(axis=1)], by_case)


def unmeasured_levels(elements: Elements, bus: Array, per_unit: Array, unmeasured: Array) -> tuple[Array, Array]:
    """The case's voltages moved as their measured neighbours have moved, and the variance of that guess."""
    case = np.abs(elements.voltage)
    if not len(unmeasured):
        return np.zeros(0), np.zeros(0)
    ends = elements.incidence[: elements.branches].sign()
    laplacian = (ends.T * np.abs(elements.admittance[: elements.branches])) @ ends
    pinned, moved = np.full(len(case), 1e-6), np.zeros(len(case))
    pinned[bus], moved[bus] = 1e9, per_unit - case[bus]
    shift = spsolve((laplacian + sparse.diags_array(pinned)).tocsc(), pinned * moved)
    return (case + shift)[unmeasured], np.full(len(unmeasured), LEAST_DOUBT**2 + 0.5 * np.var(moved[bus]))
