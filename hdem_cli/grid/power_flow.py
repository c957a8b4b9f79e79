"""Newton's method for the AC power flow, for cases that were saved unsolved. Reactive limits are not enforced."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from hdem_cli.measurements.types import Array

_ITERATIONS = 30
_TOLERANCE = 1e-8  # the last step, in pu and radians
_LONGEST_STEP = 0.5
_LOWEST_VOLTAGE = 0.5  # below this, a solution lies on the wrong side of the nose curve


def solve_power_flow(
    admittance: sparse.csc_array, voltage: Array, injection: Array, regulated: Array, slack: Array
) -> Array | None:
    """Complex voltages, starting from `voltage`. Regulated buses keep their magnitude, slack buses their angle too."""
    try:
        start = _settled(admittance, voltage, injection, np.union1d(regulated, slack))
        return _newton(admittance, start, injection, regulated, slack)
    except RuntimeError:  # a singular matrix
        return None


def _settled(admittance: sparse.csc_array, voltage: Array, injection: Array, held: Array) -> Array:
    """A start that suits taps and very short branches: the other buses draw their power as constant currents."""
    free, settled = np.setdiff1d(np.arange(len(voltage)), held), voltage.copy()
    mismatch = (injection / voltage).conj() - admittance @ voltage
    settled[free] += splu(admittance[:, free][free].tocsc()).solve(mismatch[free])
    return settled


def _newton(
    admittance: sparse.csc_array, voltage: Array, injection: Array, regulated: Array, slack: Array
) -> Array | None:
    size = len(voltage)
    unknown = np.setdiff1d(np.arange(2 * size), np.concatenate([slack, size + slack, size + regulated]))
    state = np.concatenate([np.angle(voltage), abs(voltage)])
    for _ in range(_ITERATIONS):
        current = admittance @ voltage
        mismatch = injection - voltage * current.conj()
        factors = splu(_jacobian(admittance, voltage, current)[unknown][:, unknown].tocsc())
        step = factors.solve(np.concatenate([mismatch.real, mismatch.imag])[unknown])
        length = abs(step).max(initial=0)
        state[unknown] += step / max(1, length / _LONGEST_STEP)
        voltage = state[size:] * np.exp(1j * state[:size])
        if not state[size:].min() > 0:
            return None
        if length < _TOLERANCE:
            return voltage if state[size:].min() > _LOWEST_VOLTAGE else None
    return None


def _jacobian(admittance: sparse.csc_array, voltage: Array, current: Array) -> sparse.csr_array:
    """Active and reactive injections, differentiated by angles and magnitudes."""
    own = sparse.diags_array(voltage * current.conj())
    mutual = sparse.diags_array(voltage) @ (admittance @ sparse.diags_array(voltage)).conj()
    by_angle, by_magnitude = 1j * (own - mutual), (own + mutual) @ sparse.diags_array(1 / abs(voltage))
    return sparse.block_array([[by_angle.real, by_magnitude.real], [by_angle.imag, by_magnitude.imag]], format="csr")
