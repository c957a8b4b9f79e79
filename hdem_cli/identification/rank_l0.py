"""Minimise the squared error of x[t+1] = (S + L) x[t] with a cost for each edge of S and each rank of L.

Reduced-rank regression and forward-backward search take turns. Nothing is shrunk, and no penalty is tuned.
"""

from dataclasses import dataclass

from hdem_cli.identification.common.latent import Ranked, fit_latent, latent_model
from hdem_cli.identification.common.selection import forward_backward
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Series


@dataclass(frozen=True)
class RankL0(Ranked):
    def fit(self, series: Series, structure: Structure) -> Model:
        sampled, regression = self.regression(series, structure)
        return latent_model(
            sampled, regression, fit_latent(regression, lambda _, row: forward_backward(row), self.rank)
        )
