"""Splitting a low-rank part into sparse factors, one for each hidden node.

Any mixture of the hidden nodes fits equally well. The true ones are told apart by their loadings: those of the
channels that a node does not drive are zero within their errors, and the rest stand clear of zero. Varimax rewards
uneven loadings instead, and where hubs share most of their neighbours it returns their sum and difference.
"""

import numpy as np

from hdem_cli.measurements.types import Array

_CANDIDATES = 1500
_STARTS = 20
_INDEPENDENCE = 30.0  # weight of the prior that hidden nodes are uncorrelated


def sparse_basis(loadings: Array, covariances: Array) -> Array:
    """Unit columns W (rank, rank) for which `loadings` W is sparse. `covariances` are of each row's error."""
    size, rank = loadings.shape
    if rank < 2:
        return np.ones((rank, rank))
    # A direction with many zeros is orthogonal to some rank - 1 of the rows.
    rows = np.argsort(np.random.default_rng(0).random((_CANDIDATES, size)), axis=1)[:, : rank - 1]
    directions = np.linalg.svd(loadings[np.unique(np.sort(rows), axis=0)])[2][:, -1]
    outer = (loadings[:, :, None] * loadings[:, None, :]).reshape(size, -1)
    for _ in range(4):
        variances = variances_along(directions, covariances)
        is_zero, _ = _mixture(directions @ loadings.T, variances)
        directions = np.linalg.eigh((is_zero / variances @ outer).reshape(-1, rank, rank))[1][..., 0]
    _, evidence = _mixture(directions @ loadings.T, variances_along(directions, covariances))

    def best_beside(others: list[int]) -> tuple[int, float]:
        """As in independent component analysis, the likelihood gains the Jacobian's logarithm for each row."""
        _, spread, axes = np.linalg.svd(directions[others])
        volume = spread.prod() * np.linalg.norm(directions @ axes[len(others) :].T, axis=1)
        merit = evidence + evidence[others].sum() + (size + _INDEPENDENCE) * np.log(volume + 1e-300)
        return int(merit.argmax()), float(merit.max())

    def complete(first: int) -> tuple[float, list[int]]:
        chosen, merit = [first], 0.0
        for _ in range(3 * rank):
            others = chosen[-(rank - 1) :]
            added, merit = best_beside(others)
            chosen = [*others, added]
        return merit, chosen

    distinct = np.unique(evidence.round(1), return_index=True)[1]
    return directions[max(complete(int(first)) for first in distinct[-_STARTS:])[1]].T


def variances_along(directions: Array, covariances: Array) -> Array:
    """The variance (directions, rows) of each row's loading on each direction."""
    return np.einsum("di,rij,dj->dr", directions, covariances, directions, optimize=True)


def _mixture(loadings: Array, variances: Array) -> tuple[Array, Array]:
    """Fit each direction's loadings as zeros plus others of some typical size, of either sign.

    Returns the probability that each is zero, and each direction's log likelihood.
    """
    sizes = np.abs(loadings)
    as_zero = np.exp(-(sizes**2) / (2 * variances)) / np.sqrt(variances)
    is_zero = (sizes**2 < 4 * variances).astype(float)
    for _ in range(3):
        weights = 1 - is_zero + 1e-9
        typical = np.average(sizes, axis=1, weights=weights, keepdims=True)
        spread = np.average((sizes - typical) ** 2, axis=1, weights=weights, keepdims=True) + variances
        either_sign = np.exp(-((sizes - typical) ** 2) / (2 * spread)) + np.exp(
            -((sizes + typical) ** 2) / (2 * spread)
        )
        share = (is_zero.sum(axis=1, keepdims=True) + 1) / (sizes.shape[1] + 2)
        density = share * as_zero + (1 - share) * either_sign / (2 * np.sqrt(spread)) + 1e-300
        is_zero = share * as_zero / density
    return is_zero, np.log(density).sum(axis=1)
