"""Greedy choice of a row's features under the extended BIC: count log(residual variance) + cost per feature."""

import math

import numpy as np

from hdem_cli.identification.common.regression import Row


def prune(row: Row, support: list[int]) -> list[int]:
    """Drop the weakest feature for as long as it is not worth its cost. `support` starts with the kept ones."""
    support, kept = list(support), len(row.kept)
    while len(support) > kept:
        coefficients, inverse, variance = row.fit(support)
        loss = (coefficients**2 / np.diag(inverse))[kept:]
        if row.count * math.log1p(max(loss.min(), 0) / variance) >= row.cost:
            break
        del support[kept + loss.argmin()]
    return support


def forward_backward(row: Row) -> list[int]:
    """Add the best feature while it is worth its cost, and drop those that later ones make needless."""
    support, own = list(row.kept), np.diag(row.gram)
    most = min(len(own), max(int(row.count / 4), len(support)))
    for _ in range(3 * most):
        coefficients, inverse, variance = row.fit(support)
        shared = row.gram[support]
        novelty = own - np.sum(shared * (inverse @ shared), axis=0)
        gain = (row.cross - coefficients @ shared) ** 2 / np.maximum(novelty, 1e-10 * own)
        gain[support] = 0
        best = int(gain.argmax())
        if len(support) < most and gain[best] > -variance * math.expm1(-row.cost / row.count):
            support.append(best)
        elif len(pruned := prune(row, support)) < len(support):
            support = pruned
        else:
            break
    return support
