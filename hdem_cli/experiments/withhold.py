"""Turning an event set into what PMUs and SCADA would have read of it."""

from dataclasses import dataclass

import numpy as np

from hdem_cli.experiments.event_set import EventSet
from hdem_cli.measurements.types import Array, Measurements, Readings, Series
from hdem_cli.settings import require, require_choice, require_number, require_whole

SCAN_PHASES = ("random", "onset")
# Events are laid on one clock with this many seconds from one's end to the next one's start.
PAUSE = 50.0
# Under scan_phase=onset a scan falls this long after each onset, inside the shortest fault.
ONSET_LAG = 0.03


@dataclass(frozen=True)
class Sensors:
    penetration: float  # the share of buses with a PMU
    snr: float | None  # dB; None is clean
    scada_period: float  # seconds
    scan_phase: str
    seed: int

    def __post_init__(self) -> None:
        require_number("penetration", self.penetration, 0, 1, strict=True)
        if self.snr is not None:
            require_number("snr", self.snr, -100, 300)
        require_number("scada_period", self.scada_period, 0, strict=True)
        require_choice("scan_phase", self.scan_phase, SCAN_PHASES)
        require_whole("seed", self.seed, 0, 2**32 - 1)

    def pmu_count(self, buses: int) -> int:
        count = round(self.penetration * buses)
        allowed = f"a share from {1 / buses:.3g} to {1 - 1 / buses:.3g}, so that some of {buses} buses have a PMU"
        require("penetration", self.penetration, 0 < count < buses, allowed)
        return count


@dataclass(frozen=True)
class Withheld:
    """The measurements, and for the scorer alone, which of the set's entries they show."""

    measurements: Measurements
    has_pmu: Array  # (buses,), in the set's order
    scanned: Array  # (events, frames)
    scale: Array  # (buses,), the standard deviation over the whole set


def withhold(event_set: EventSet, sensors: Sensors, sites: Array | None = None) -> Withheld:
    """`sites` are the indices in `event_set.buses` of the PMUs; without it they are drawn from the seed."""
    events, frames, buses = event_set.vm.shape
    if sites is None:
        sites = np.random.default_rng(sensors.seed).choice(buses, sensors.pmu_count(buses), replace=False)
    has_pmu = np.isin(np.arange(buses), sites)
    scanned = _scanned_frames(event_set, sensors)
    scale = _standard_deviation(event_set.vm)

    # One level for the whole set: a level for each event would tell how deep that event was.
    sigma = scale * (0 if sensors.snr is None else 10 ** (-sensors.snr / 20))
    rng = np.random.default_rng([sensors.seed, 2])
    pmu = event_set.vm[..., has_pmu].reshape(events * frames, -1)
    pmu = pmu + sigma[has_pmu] * rng.standard_normal(pmu.shape)
    scans = event_set.vm[scanned][:, ~has_pmu]
    scans = scans + sigma[~has_pmu] * rng.standard_normal(scans.shape)

    time = np.arange(events)[:, None] * (frames / event_set.rate + PAUSE) + event_set.time
    names = np.array(event_set.buses)
    scan_count, scada_count = scans.shape
    measurements = Measurements(
        Series(time.ravel(), pmu, tuple(names[has_pmu].tolist()), event_set.rate),
        Readings(
            time=np.tile(time[scanned], scada_count),
            channel=np.repeat(np.arange(scada_count), scan_count),
            value=scans.T.ravel(),
            channels=tuple(names[~has_pmu].tolist()),
        ),
    )
    return Withheld(measurements, has_pmu, scanned, scale)


def _scanned_frames(event_set: EventSet, sensors: Sensors) -> Array:
    events, frames, _ = event_set.vm.shape
    rate = event_set.rate
    period = round(sensors.scada_period * rate)
    allowed = f"{2 / rate:.3g} to {frames / rate:.3g} seconds, so that each event has scans and frames between them"
    require("scada_period", sensors.scada_period, 2 <= period <= frames, allowed)
    if sensors.scan_phase == "onset":
        phase = np.ceil([(event.start + ONSET_LAG) * rate for event in event_set.events]).astype(int) % period
    else:
        phase = np.random.default_rng([sensors.seed, 1]).integers(period, size=events)
    return np.arange(frames) % period == phase[:, None]


def _standard_deviation(vm: Array) -> Array:
    """An event at a time, which needs no second copy of the set."""
    mean = vm.mean(axis=(0, 1))
    return np.sqrt(np.mean([np.square(event - mean).mean(axis=0) for event in vm], axis=0))
