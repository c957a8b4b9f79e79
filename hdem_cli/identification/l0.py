"""For each row, minimise T log(residual variance) + (log T + 2 log N) |A|_0, by forward-backward search."""

from dataclasses import dataclass

from hdem_cli.identification.common.observed import FullyObserved
from hdem_cli.identification.common.selection import forward_backward
from hdem_cli.identification.common.sparse import fit_sparse
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Series


@dataclass(frozen=True)
class L0(FullyObserved):
    def fit(self, series: Series, structure: Structure) -> Model:
        return fit_sparse(self.first_order(self.sampled(series, structure)), structure, forward_backward)
