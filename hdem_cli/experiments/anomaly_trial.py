"""A test bed for the monitor: a model fitted on a clean record, and later records in which something goes wrong."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hdem_cli import resources
from hdem_cli.experiments.swing_bed import Anomaly, SwingBed
from hdem_cli.grid.case import read_case
from hdem_cli.identification.interface import Model
from hdem_cli.identification.monitor.alarms import with_usual_evidence
from hdem_cli.measurements.types import Series

_FITTED_SECONDS = 600
_DRIFT = 0.05  # pu
# The kind of suspect that is the right answer to each kind of anomaly.
CULPRITS = {
    "line": "line",
    "oscillation": "oscillation",
    "stuck": "stuck sensor",
    "offset": "sensor",
    "replay": "sensor",
}


@dataclass(frozen=True)
class AnomalyTrial:
    """With PMU noise and drifting injections in every record."""

    case: Path
    hidden: float
    seed: int
    estimator: str = "swing"

    @cached_property
    def bed(self) -> SwingBed:
        return SwingBed(read_case(self.case), self.seed, self.hidden, drift=_DRIFT)

    @cached_property
    def model(self) -> Model:
        structure = replace(self.bed.structure, angles=tuple(range(len(self.bed.observed))))
        series = self.bed.record(_FITTED_SECONDS).series
        return with_usual_evidence(resources.load("estimator", self.estimator).fit(series, structure), series)

    def record(self, duration: float, draw: int = 0, anomaly: Anomaly | None = None) -> Series:
        """As the model's channels, and independent of the record that it was fitted on."""
        series = self.bed.record(duration, draw + 1, anomaly).series
        order = [series.channels.index(name) for name in self.model.channels]
        return replace(series, values=series.values.take(order, axis=1), channels=self.model.channels)
