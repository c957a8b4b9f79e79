"""Nearest neighbours: a bus's mean reading at the scans whose PMU frames are most like this one, the nearer heavier."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.gaps import fill_gaps
from hdem_cli.recovery.interface import OnIteration
from hdem_cli.recovery.regression.fitted import Regressed
from hdem_cli.recovery.regression.inputs import Reduction
from hdem_cli.recovery.regression.scans import match_scans
from hdem_cli.settings import require_whole

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network


@dataclass(frozen=True, kw_only=True)
class NearestNeighbours(Reduction):
    neighbours: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("method.neighbours", self.neighbours, 1, 1_000)

    def fit(
        self, measurements: Measurements, network: "Network | None" = None, on_iteration: OnIteration | None = None
    ) -> Regressed:
        pmu_values, scans = fill_gaps(measurements.pmu), match_scans(measurements)
        signals = self.reduce(pmu_values)
        searches = [(channels, KDTree(signals[frames]), values) for channels, frames, values in scans.clocks]

        def regression(frames: Array) -> Array:
            predicted = np.zeros((len(frames), len(scans.level)))
            for channels, tree, values in searches:
                predicted[:, channels] = self._weights(tree, signals[frames]) @ values
            return predicted

        return Regressed(measurements, pmu_values, scans, regression)

    def _weights(self, tree: KDTree, queries: Array) -> csr_array:
        """(queries, scans), each row summing to 1."""
        count = min(self.neighbours, tree.n)
        distances, nearest = tree.query(queries, k=range(1, count + 1))
        weights = 1 / (distances + 1e-12)
        weights /= weights.sum(axis=1, keepdims=True)
        row_starts = count * np.arange(len(queries) + 1)
        return csr_array((weights.ravel(), nearest.ravel(), row_starts), shape=(len(queries), tree.n))
