"""The latent graphical lasso on sliding windows: minimise tr(C (B - L)) - log det(B - L) + l1 |B|_1 + l2 tr(L).

C is the covariance of a window of frames. With unit noise B[t+1, t] = -A, so that block's support is the graph.
The weights are then refitted on it.
"""

import math
from dataclasses import dataclass

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.identification.common.latent import Penalised, fit_latent, latent_model, within
from hdem_cli.identification.common.splitting import graphical_lasso
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Series
from hdem_cli.settings import require_whole

_MOST_WINDOW_VALUES = 3000


@dataclass(frozen=True)
class TrajectoryGlasso(Penalised):
    window: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("estimator.window", self.window, 2, 10)

    def fit(self, series: Series, structure: Structure) -> Model:
        if self.window * len(series.channels) > _MOST_WINDOW_VALUES:
            raise InputError(f"channels times window exceeds {_MOST_WINDOW_VALUES}; use estimator=sparse_low_rank")
        sampled, regression = self.regression(series, structure)
        covariance, count = sampled.covariance(self.window)
        size, noise = len(regression.gram), np.tile(regression.noise, self.window)
        penalty = self.penalty * math.sqrt(2 * math.log(size + 1) / count)
        rank_penalty = self.rank_penalty * 2 * math.sqrt(len(covariance) / count)
        solution = graphical_lasso(covariance / np.outer(noise, noise), penalty, rank_penalty)
        fit = fit_latent(regression, within(solution.sparse[-size:, -2 * size : -size] != 0), self.rank)
        return latent_model(sampled, regression, fit, solution.converged, penalty=penalty, rank_penalty=rank_penalty)
