"""A fitted regression, as `Fitted`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array, Measurements, Recovery
from hdem_cli.recovery.interface import Learnt
from hdem_cli.recovery.regression.scans import Scans


@dataclass(frozen=True)
class Regressed:
    """PMU buses keep their readings. A channel with no reading on any PMU frame gets straight lines between scans."""

    measurements: Measurements
    pmu_values: Array  # gaps filled
    scans: Scans
    regression: Callable[[Array], Array]  # frame indices -> (frames, SCADA channels), in standard units
    noise: Array | None = None  # (SCADA channels,), standard deviations in standard units

    @property
    def buses(self) -> tuple[str, ...]:
        return self.measurements.buses

    @property
    def learnt(self) -> Learnt:
        channels = np.array(self.measurements.scada.channels)
        untrained = channels[self.scans.counts == 0]
        warnings = [f"{bus} was never read at a PMU frame, so it is interpolated between scans" for bus in untrained]
        noise = {}
        if self.noise is not None:
            noise = dict(zip(channels.tolist(), (self.noise * self.scans.spread).tolist(), strict=True))
        return Learnt(noise=noise, warnings=tuple(warnings))

    def predict(self, frames: slice) -> Recovery:
        time, scada = self.measurements.pmu.time[frames], self.measurements.scada
        mean = np.empty((len(time), len(self.buses)))
        pmu_part, scada_part = np.split(mean, [self.pmu_values.shape[1]], axis=1)
        pmu_part[:] = self.pmu_values[frames]
        np.multiply(
            self.regression(np.arange(*frames.indices(len(self.pmu_values)))), self.scans.spread, out=scada_part
        )
        scada_part += self.scans.level
        for channel in np.flatnonzero(self.scans.counts == 0):
            readings = scada.by_channel[channel]
            scada_part[:, channel] = np.interp(time, scada.time[readings], scada.value[readings])
        return Recovery(time, self.buses, mean)
