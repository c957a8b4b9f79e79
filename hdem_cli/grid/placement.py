"""Where PMUs tell most about the other buses, from the case alone. Each step takes the bus that cuts most from

    the error of mistaking a fault's place (see `confusion`)  +  0.3 x the variance that the PMUs do not explain.

For the second, faults all over the grid and the swings of its machines give a covariance C of the buses' voltages,
each scaled to unit variance. A PMU at bus k explains |C[k]|^2 / (C[k,k] + noise) of their sum. This term spreads the
PMUs, so that they serve where the case is wrong; the first draws them to spurs, whose faults look alike from outside.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from hdem_cli.grid.confusion import Confusion
from hdem_cli.grid.faults import Faults, Places
from hdem_cli.grid.impedance import Elements, Impedance
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array

NOISE = 1e-3  # a PMU's variance, with the case's own error, as a share of its bus's
_VARIANCE_WEIGHT = 0.3
_MOST_CONFUSED_BUSES = 2500  # the first term needs every pair of places, so larger grids do without
_SHORTLIST = 600
_REACTANCES = (0.01, 0.1)  # of faults, pu
_MOST_FAULTS = 2000
_MOST_MACHINES = 300
_SWING_SHARE = 0.1  # the variance that machines add to that of faults
_CHUNK = 250


def greedy_sites(
    network: Network, count: int, existing: Sequence[int] | Array = (), candidates: Array | None = None
) -> Array:
    """The indices of `count` buses for new PMUs, best first. Any bus is a candidate unless they are given."""
    candidates = np.flatnonzero(~network.buses.internal) if candidates is None else candidates
    return rank_sites(disturbance_patterns(network), count, existing, candidates, confusion_of(network))


def confusion_of(network: Network) -> Confusion | None:
    return Confusion(network) if network.size <= _MOST_CONFUSED_BUSES else None


def disturbance_patterns(network: Network) -> Array:
    """(patterns, buses), whose Gram matrix is C. The star points of transformers count for nothing."""
    rng, elements, places = np.random.default_rng(0), Elements(network), Places.of(network)
    weights = places.prior
    if len(weights) > _MOST_FAULTS:
        # Evenly through the cumulative prior, which covers the grid better than independent draws.
        places = places[np.searchsorted(weights.cumsum(), (np.arange(_MOST_FAULTS) + 0.5) / _MOST_FAULTS)]
        weights = np.full(_MOST_FAULTS, 1 / _MOST_FAULTS)
    reactance = np.exp(rng.uniform(np.log(_REACTANCES[0]), np.log(_REACTANCES[1]), len(weights)))
    machines = np.argsort(-abs(elements.admittance[elements.branches :]), kind="stable")[:_MOST_MACHINES]
    patterns = np.empty((len(weights) + 2 * len(machines), network.size))
    sags, swings = np.split(patterns, [len(weights)])

    # An Impedance keeps each column that it solves for, so a large grid needs a new one for each chunk.
    for chunk in (slice(start, start + _CHUNK) for start in range(0, len(weights), _CHUNK)):
        sags[chunk] = Faults(Impedance(elements), places[chunk]).depth(reactance[chunk]) * weights[chunk, None] ** 0.5
    impedance = Impedance(elements)
    response = impedance.relative(impedance.machine_response(machines))
    swings[:] = np.vstack([response.real, response.imag])
    swings *= (_SWING_SHARE * _variances(sags).sum() / _variances(swings).sum()) ** 0.5
    variance = _variances(patterns)
    patterns *= np.divide(~network.buses.internal, variance**0.5, out=np.zeros_like(variance), where=variance > 0)
    return patterns


def rank_sites(
    patterns: Array, count: int, existing: Sequence[int] | Array, candidates: Array, confusion: Confusion | None = None
) -> Array:
    """Choose among `candidates`. C is never formed: each step costs three products with the patterns."""
    variance = _variances(patterns)
    reach = np.einsum("pb,pb->b", (patterns @ patterns.T) @ patterns, patterns)  # |C[k]|^2
    explained = np.zeros((len(existing) + count, patterns.shape[1]))  # C is the Gram matrix less that of these rows
    is_free = np.isin(np.arange(patterns.shape[1]), candidates)
    sites: list[int] = []
    for step in range(len(explained)):
        gain = np.where(is_free, _VARIANCE_WEIGHT * reach / (variance.clip(0) + NOISE) / len(reach), -np.inf)
        # With fewer than two PMUs, every place fits.
        if confusion and step >= max(2, len(existing)):
            shortlist = np.argsort(-gain)[: min(_SHORTLIST, is_free.sum())]
            gain[shortlist] += confusion.gains(sites, shortlist)
        site = int(existing[step] if step < len(existing) else gain.argmax())
        earlier = explained[:step]
        new = (patterns[:, site] @ patterns - earlier[:, site] @ earlier) / np.sqrt(max(variance[site], 0) + NOISE)
        onto_new = (patterns @ new) @ patterns - (earlier @ new) @ earlier
        reach += new * (new * (new @ new) - 2 * onto_new)
        variance -= new**2
        explained[step], is_free[site] = new, False
        sites.append(site)
    return np.array(sites[len(existing) :], int)


def expected_errors(patterns: Array, sites: Array) -> Array:
    """With no PMU, which gives 1, and then as each site is added."""
    rows = patterns[:, sites].T @ patterns
    explained = solve_triangular(cholesky(rows[:, sites] + NOISE * np.eye(len(sites)), lower=True), rows, lower=True)
    return 1 - np.cumsum([0, *_variances(explained.T)]) / _variances(patterns).sum()


def _variances(patterns: Array) -> Array:
    return np.einsum("pb,pb->b", patterns, patterns)
