"""The lasso: minimise mean |x[t+1] - A x[t]|^2 / 2 + lambda |A|_1, then refit on its support.

A channel's own past is not penalised. Each row's lambda is the point of its lasso path with the best extended BIC.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from hdem_cli.identification.common.observed import FullyObserved
from hdem_cli.identification.common.regression import Row
from hdem_cli.identification.common.sparse import fit_sparse
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Array, Series
from hdem_cli.settings import require_number

_LEAST_PENALTY = 0.8  # in noise levels; below this the path gathers only noise


@dataclass(frozen=True)
class L1(FullyObserved):
    penalty: float | None  # lambda over sigma sqrt(2 log N / T)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.penalty is not None:
            require_number("estimator.penalty", self.penalty, 0, strict=True)

    def fit(self, series: Series, structure: Structure) -> Model:
        return fit_sparse(self.first_order(self.sampled(series, structure)), structure, self._select)

    def _select(self, row: Row) -> list[int]:
        def criterion(support: list[int]) -> float:
            return row.count * math.log(row.fit(support)[2]) + row.cost * len(support)

        level = (self.penalty or _LEAST_PENALTY) * math.sqrt(2 * math.log(len(row.cross) + 1) / row.count)
        support, noise = list(row.kept), math.inf
        # The noise is known only from a fit, so the path is followed further for as long as that lowers it.
        while (lower := math.sqrt(row.fit(support)[2])) < 0.8 * noise:
            noise = lower
            supports = [[*row.kept, *np.flatnonzero(point).tolist()] for point in lasso_path(row, level * noise).T]
            support = supports[-1] if self.penalty else min(supports, key=criterion)
        return support


def lasso_path(row: Row, least: float) -> Array:
    """Coefficients (features, knots) down to the penalty `least`, which weighs each feature by its spread.

    The row's one kept feature is partialled out, and has coefficient 0 here.
    """
    (own,) = row.kept
    through = row.gram[own] / row.gram[own, own]
    gram, cross = row.gram - np.outer(through, row.gram[own]), row.cross - through * row.cross[own]
    gram[own, own], cross[own] = 1, 0
    spread = np.sqrt(np.maximum(np.diag(gram), 1e-12 * np.diag(row.gram)))
    gram /= spread
    gram /= spread[:, None]
    with warnings.catch_warnings():
        # LARS warns where it leaves out a feature that the chosen ones already span, which is what is wanted.
        warnings.simplefilter("ignore", ConvergenceWarning)
        most = min(int(row.count / 4), 4 * len(gram))
        path = lars_path_gram(
            cross / (spread * least), gram, n_samples=1, alpha_min=1, method="lasso", max_iter=most, copy_Gram=False
        )[2]
    return np.where(np.abs(path) > 1e-9, path, 0) * least / spread[:, None]
