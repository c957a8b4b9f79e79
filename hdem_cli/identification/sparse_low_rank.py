"""Minimise mean |x[t+1] - (S + L) x[t]|^2 / 2 + lambda1 |S|_1 + lambda2 |L|_*, then refit on the support of S.

S holds the edges between observed nodes, and L what hidden nodes add. The diagonal of S is not penalised.
"""

import math
from dataclasses import dataclass

import numpy as np

from hdem_cli.identification.common.latent import Penalised, fit_latent, latent_model, within
from hdem_cli.identification.common.splitting import Split, split
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Array, Series


@dataclass(frozen=True)
class SparseLowRank(Penalised):
    def fit(self, series: Series, structure: Structure) -> Model:
        sampled, regression = self.regression(series, structure)
        # In units of each column's noise, the penalties that noise alone cannot overcome are known.
        size, units = len(regression.gram), np.outer(regression.noise, regression.noise)
        penalty = self.penalty * math.sqrt(2 * math.log(size + 1) / regression.count)
        rank_penalty = self.rank_penalty * 2 * math.sqrt(size / regression.count)
        solution = solve(regression.gram / units, regression.cross / units, penalty, rank_penalty)
        fit = fit_latent(regression, within(solution.sparse != 0), self.rank)
        return latent_model(sampled, regression, fit, solution.converged, penalty=penalty, rank_penalty=rank_penalty)


def solve(gram: Array, cross: Array, penalty: float, rank_penalty: float, tolerance: float = 1e-3) -> Split:
    values, vectors = np.linalg.eigh(gram)

    def loss(point: Array, step: float) -> Array:
        return (point + step * cross) @ vectors / (1 + step * values) @ vectors.T

    def shrink_spectrum(point: Array, step: float) -> Array:
        left, spread, right = np.linalg.svd(point)
        return (left * np.maximum(spread - step * rank_penalty, 0)) @ right

    start = np.diag(np.diag(cross) / np.diag(gram))
    return split(start, loss, penalty * (1 - np.eye(len(gram))), shrink_spectrum, tolerance)
