"""Straight lines between each bus's own scans, held level before the first and after the last."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from hdem_cli.measurements.types import Array, Measurements, Recovery
from hdem_cli.recovery.gaps import fill_gaps
from hdem_cli.recovery.interface import Learnt, OnIteration

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network


@dataclass(frozen=True)
class Interpolation:
    def fit(
        self, measurements: Measurements, network: "Network | None" = None, on_iteration: OnIteration | None = None
    ) -> "StraightLines":
        return StraightLines(measurements, fill_gaps(measurements.pmu))


@dataclass(frozen=True)
class StraightLines:
    measurements: Measurements
    pmu_values: Array  # gaps filled
    learnt: Learnt = field(default_factory=Learnt)

    @property
    def buses(self) -> tuple[str, ...]:
        return self.measurements.buses

    def predict(self, frames: slice) -> Recovery:
        time, scada = self.measurements.pmu.time[frames], self.measurements.scada
        lines = [np.interp(time, scada.time[readings], scada.value[readings]) for readings in scada.by_channel]
        return Recovery(time, self.buses, np.vstack([self.pmu_values[frames].T, *lines]).T)
