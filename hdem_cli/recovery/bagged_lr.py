"""The mean of ridge regressions on the PMUs' current frame, each fitted to a bootstrap sample of the scans."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.gaps import fill_gaps
from hdem_cli.recovery.interface import OnIteration
from hdem_cli.recovery.regression.fitted import Regressed
from hdem_cli.recovery.regression.inputs import Reduction
from hdem_cli.recovery.regression.scans import match_scans
from hdem_cli.settings import require_number, require_whole

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network


@dataclass(frozen=True, kw_only=True)
class BaggedRegression(Reduction):
    bags: int
    penalty: float
    seed: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("method.bags", self.bags, 1)
        require_number("method.penalty", self.penalty, 0, strict=True)
        require_whole("seed", self.seed, 0)

    def fit(
        self, measurements: Measurements, network: "Network | None" = None, on_iteration: OnIteration | None = None
    ) -> Regressed:
        pmu_values, scans = fill_gaps(measurements.pmu), match_scans(measurements)
        design = np.column_stack([self.reduce(pmu_values), np.ones(len(pmu_values))])
        rng = np.random.default_rng(self.seed)
        coefficients = np.zeros((design.shape[1], len(scans.level)))
        for channels, frames, values in scans.clocks:
            coefficients[:, channels] = self._estimator(design[frames], rng) @ values
        return Regressed(measurements, pmu_values, scans, lambda frames: design[frames] @ coefficients)

    def _estimator(self, design: Array, rng: np.random.Generator) -> Array:
        """The matrix from readings to coefficients. It is linear, so the bags are averaged once, not for each bus."""
        scans, inputs = design.shape
        ridge = np.diag([self.penalty * scans] * (inputs - 1) + [0.0])
        estimator = np.zeros((inputs, scans))
        for _ in range(self.bags):
            draws = np.bincount(rng.integers(scans, size=scans), minlength=scans) if self.bags > 1 else 1.0
            weighted = design.T * draws
            estimator += np.linalg.inv(weighted @ design + ridge) @ weighted
        return estimator / self.bags
