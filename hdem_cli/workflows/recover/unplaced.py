"""Channels that a case cannot place: at a bus it has de-energised, or at one that another channel measures."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.grid.network import DE_ENERGISED, Network
from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.types import Array, Measurements, Readings, Recovery
from hdem_cli.recovery.interface import Fitted, Learnt, Method, SelfChecking


def fit_placed(method: Method, measurements: Measurements, network: Network | None) -> Fitted:
    """Fit the method to the channels that the case can place, and `fusion` to any others."""
    if network is None:
        return method.fit(measurements)
    names = measurements.buses
    buses = network.find_buses(names)
    network.bus_indices(list(compress(names, buses != DE_ENERGISED)))
    placed = np.isin(np.arange(len(names)), np.unique(buses, return_index=True)[1]) & (buses != DE_ENERGISED)
    if placed.all():
        return method.fit(measurements, network)
    is_pmu = np.arange(len(names)) < len(measurements.pmu.channels)
    for stream, channels in (("PMU", is_pmu), ("SCADA", ~is_pmu)):
        if not placed[channels].any():
            raise InputError(f"no {stream} channel has an energised bus of its own; check network= and outages=")

    warnings = [
        f"{reason}, so these were recovered without it: {first_few(list(compress(names, these)))}"
        for reason, these in (
            ("The case has their buses isolated or de-energised", buses == DE_ENERGISED),
            ("Another channel measures the same bus of the case", ~placed & (buses != DE_ENERGISED)),
        )
        if these.any()
    ]
    # Every PMU, and one SCADA point at the least.
    others = ~placed | (np.arange(len(names)) <= is_pmu.sum())
    main = method.fit(_only(measurements, placed), network)
    rest = resources.load("method", "fusion").fit(_only(measurements, others))
    learnt = replace(main.learnt, warnings=(*warnings, *main.learnt.warnings))
    readings = np.array([others, placed])[:, ~is_pmu][:, measurements.scada.channel]
    parts = (main, rest, names + main.buses[placed.sum() :], learnt, readings)
    return _JoinedAndChecking(*parts) if isinstance(main, SelfChecking) else _Joined(*parts)


@dataclass(frozen=True)
class _Joined:
    main: Fitted
    rest: Fitted
    buses: tuple[str, ...]
    learnt: Learnt
    readings: Array  # (2, readings): which of them `rest` and `main` were given

    @cached_property
    def _columns(self) -> Array:
        """Among those of `rest` and then `main`; `main` has the last word."""
        position = {bus: index for index, bus in enumerate(self.rest.buses + self.main.buses)}
        return np.array([position[bus] for bus in self.buses])

    def predict(self, frames: slice) -> Recovery:
        rest, main = self.rest.predict(frames), self.main.predict(frames)
        mean = np.hstack([rest.mean, main.mean]).take(self._columns, axis=1)
        if rest.std is None or main.std is None:
            return Recovery(main.time, self.buses, mean)
        return Recovery(main.time, self.buses, mean, np.hstack([rest.std, main.std]).take(self._columns, axis=1))


class _JoinedAndChecking(_Joined):
    def held_out(self) -> Array:
        predicted = np.full(self.readings.shape[1], np.nan)
        for fitted, readings in zip((self.rest, self.main), self.readings, strict=True):
            if isinstance(fitted, SelfChecking):
                predicted[readings] = fitted.held_out()
        return predicted


def _only(measurements: Measurements, keep: Array) -> Measurements:
    pmu, scada = measurements.pmu, measurements.scada
    of_pmu, of_scada = np.split(keep, [len(pmu.channels)])
    readings = scada.select(of_scada[scada.channel])
    channel = (np.cumsum(of_scada) - 1)[readings.channel]
    return Measurements(
        replace(pmu, values=pmu.values[:, of_pmu], channels=tuple(compress(pmu.channels, of_pmu))),
        Readings(readings.time, channel, readings.value, tuple(compress(scada.channels, of_scada))),
    )
