"""The first-order fit that `least_squares`, `l1` and `l0` share. They differ in how they choose its support."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from hdem_cli.identification.common.assembly import assemble, edges_of
from hdem_cli.identification.common.order import has_memory
from hdem_cli.identification.common.regression import Regression
from hdem_cli.identification.common.sampling import Sampled, Sampling
from hdem_cli.identification.common.sensor_noise import estimate_sensor_noise
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Array
from hdem_cli.settings import require


@dataclass(frozen=True)
class FirstOrder:
    """The regression of each frame on the one before, with the sensors' noise taken out of the latter."""

    sampled: Sampled
    regression: Regression
    sensor_noise: Array | None  # variance by channel

    @cached_property
    def misses_states(self) -> bool:
        """Whether earlier frames tell more than sensor noise accounts for."""
        return self.sensor_noise is None and has_memory(self.sampled)

    def model(self, transition: Array, notes: tuple[str, ...] = (), **fields: Any) -> Model:
        sample, residual = self.sampled.sample, self.regression.residual(transition)
        if self.sensor_noise is not None:
            noise, dense = (sample.mixing * self.sensor_noise) @ sample.mixing.T, self.regression.dense
            residual = residual - noise - dense @ noise @ dense.T
            notes = (*notes, "Sensor noise was found, and its bias removed.")
        fields.setdefault("edges", edges_of(transition, sample.names, sample.scale))
        return assemble(self.sampled, transition, residual, sensor_noise=self.sensor_noise, notes=notes, **fields)


@dataclass(frozen=True)
class FullyObserved(Sampling):
    sensor_noise: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        require("estimator.sensor_noise", self.sensor_noise, isinstance(self.sensor_noise, bool), "true or false")

    def needs_every_frame(self, sampled: Sampled, structure: Structure) -> bool:
        """A longer step blurs the graph, so none is taken to escape noise that can be removed."""
        return structure.graph is not None or self.first_order(sampled).sensor_noise is not None

    def first_order(self, sampled: Sampled) -> FirstOrder:
        regression, mixing, variances = sampled.regression(), sampled.sample.mixing, None
        if self.sensor_noise and sampled.steps(3) >= 10 * sampled.sample.size + 50:
            variances = estimate_sensor_noise(*sampled.covariance(3), mixing)
        if variances is None:
            return FirstOrder(sampled, regression, None)
        noise = (mixing * variances) @ mixing.T
        cleaned = replace(regression, gram=regression.gram - noise)
        # Noise on the features still adds to the residuals, against which a coefficient is judged.
        total = regression.total + cleaned.dense @ noise @ cleaned.dense.T
        return FirstOrder(sampled, replace(cleaned, total=total), variances)
