"""Greedy choice of a row's features under the extended BIC: count log(residual variance) + cost per feature."""

import math

import numpy as np

from hdem_cli.identification.common.regression import Row

_MOST_ROUNDS = 10


def prune(row: Row, support: list[int]) -> list[int]:
    """Drop the weakest feature for as long as it is not worth its cost. `support` starts with the kept ones."""
    support, kept = list(support), len(row.kept)
    while len(support) > kept:
        coefficients, inverse, variance = row.fit(support)
        loss = (coefficients**2 / inverse.diagonal())[kept:]
        if row.count * math.log1p(max(loss.min(), 0) / variance) >= row.cost:
            break
        del support[kept + loss.argmin()]
    return support


def forward_backward(row: Row) -> list[int]:
    """Add features while they are worth their cost, drop those that later ones make needless, and repeat."""
    support = list(row.kept)
    for _ in range(_MOST_ROUNDS):
        grown = _grow(row, support)
        if len(support := prune(row, grown)) == len(grown):
            break
    return support


def _grow(row: Row, start: list[int]) -> list[int]:
    """Orthogonal least squares: each feature taken is projected out of the target and of all the others."""
    own, worth = row.gram.diagonal(), -math.expm1(-row.cost / row.count)
    most = min(len(own), max(int(row.count / 4), len(start)))
    basis, support = np.empty((min(most, len(start) + 8), len(own))), list[int]()
    cross, novelty, variance = row.cross.copy(), own * (1 + 1e-10), row.total
    for size in range(most):
        if size < len(start):
            best = start[size]
        else:
            best = int((cross * cross / novelty).argmax())
            if not cross[best] ** 2 / novelty[best] > worth * max(variance, 1e-12 * row.total):
                break
        if size == len(basis):
            basis = np.vstack([basis, basis])
        spread = math.sqrt(abs(novelty[best]))
        basis[size] = direction = (row.gram[best] - basis[:size, best] @ basis[:size]) / spread
        explained = cross[best] / spread
        cross -= explained * direction
        novelty -= direction * direction
        novelty[best], variance = math.inf, variance - explained**2
        support.append(best)
    return support
