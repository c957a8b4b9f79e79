"""A swing model with known parameters on a case's graph, and the PMU records that it gives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from hdem_cli.errors import InputError
from hdem_cli.grid.network import Network
from hdem_cli.grid.swing import Swing, SwingGraph, swing_graph
from hdem_cli.identification.interface import BusChannels, Structure
from hdem_cli.measurements.types import Array, Series
from hdem_cli.resources import DATA
from hdem_cli.settings import require, require_choice, require_number, require_whole

CASES = {
    "case39": DATA / "case39_graph.m",
    "200bus": DATA / "case_ACTIVSg200.m",
    "500bus": DATA / "case_ACTIVSg500.m",
}
POWER_NOISE = 0.01  # pu s^(1/2)
ANGLE_NOISE = 1e-4  # rad
FREQUENCY_NOISE = 3e-3  # rad/s
_SETTLING = 20.0  # seconds simulated before the record starts
_DRIFT_PERIODS = (120.0, 900.0)  # seconds
_MOST_VALUES = 500_000_000

# Each kind of anomaly, and its size unless another is given.
ANOMALIES = {
    "line": 0.1,  # the share of its susceptance that a line loses
    "oscillation": 0.02,  # the amplitude of a forced injection, pu
    "stuck": 0.0,  # a PMU repeats its last frame
    "offset": 0.002,  # a PMU's angle jumps by this many radians, as under a spoofed clock
    "replay": 0.0,  # a PMU reports what it read from the start of the record
}


@dataclass(frozen=True)
class Anomaly:
    """Something that goes wrong at `start` seconds, and stays wrong."""

    kind: str
    where: str  # a line for "line"; otherwise a bus
    start: float
    size: float
    frequency: float  # Hz, of an oscillation


@dataclass(frozen=True)
class Recording:
    series: Series
    injections: Array  # (frames, buses), the true drift in pu


@dataclass(frozen=True)
class SwingBed:
    network: Network
    seed: int = 0
    hidden: float = 0.0  # the share of buses with no PMU
    rate: float = 60.0  # frames a second
    pmu_noise: float = 1.0  # a multiple of ANGLE_NOISE and FREQUENCY_NOISE
    drift: float = 0.0  # the root mean square of each bus's slow injection, pu
    uneven: float = 1.0  # each bus's power noise is up to this many times greater or smaller than POWER_NOISE
    perturbed: float = 0.0  # the standard deviation of the log of a factor on each susceptance
    frequencies: bool = True  # whether the PMUs report frequency as well as angle

    def __post_init__(self) -> None:
        require_whole("seed", self.seed, 0)
        require_number("hidden", self.hidden, 0, 0.95)
        require_number("rate", self.rate, 1, 240)
        require_number("uneven", self.uneven, 1)
        for key in ("pmu_noise", "drift", "perturbed"):
            require_number(key, getattr(self, key), 0)
        if connected_components(self.graph.laplacian(self.graph.case_susceptance))[0] > 1:
            raise InputError("the case has several islands; the swing test bed needs a connected grid")

    @cached_property
    def graph(self) -> SwingGraph:
        return swing_graph(self.network)

    @cached_property
    def truth(self) -> Swing:
        random, graph = np.random.default_rng([self.seed, 0]), self.graph
        inertia = random.uniform(np.where(graph.is_generator, 0.15, 0.05), np.where(graph.is_generator, 0.4, 0.1))
        damping = inertia * random.uniform(0.5, 2, graph.size)
        noise = (POWER_NOISE * self.uneven ** random.uniform(-1, 1, graph.size)) ** 2
        factor = np.exp(self.perturbed * random.standard_normal(len(graph.lines)))
        return Swing(graph, inertia, damping, np.clip(graph.case_susceptance, 10, 100) * factor, noise)

    @cached_property
    def observed(self) -> Array:
        """The indices of the buses with a PMU."""
        order = np.random.default_rng([self.seed, 1]).permutation(self.graph.size)
        return np.sort(order[min(int(self.hidden * self.graph.size), self.graph.size - 2) :])

    @cached_property
    def channels(self) -> tuple[str, ...]:
        kinds = ("angle", "frequency") if self.frequencies else ("angle",)
        return tuple(f"{self.graph.buses[bus]} {kind}" for kind in kinds for bus in self.observed)

    @cached_property
    def structure(self) -> Structure:
        """All that an estimator is told."""
        angle = np.full(self.graph.size, -1)
        angle[self.observed] = np.arange(len(self.observed))
        frequency = np.where((angle >= 0) & self.frequencies, angle + len(self.observed), -1)
        return Structure(network=self.network, bus_channels=BusChannels(self.graph.buses, angle, frequency))

    def anomaly(
        self, kind: str, start: float, draw: int = 0, where: str | None = None, size: float | None = None
    ) -> Anomaly:
        """An anomaly at `where`, or at a place that `draw` picks at random."""
        require_choice("anomaly", kind, ANOMALIES)
        random = np.random.default_rng([self.seed, 2, draw])
        with_pmu = tuple(self.graph.buses[bus] for bus in self.observed)
        places = {"line": self.graph.lines, "oscillation": self.graph.buses}.get(kind, with_pmu)
        where = places[random.integers(len(places))] if where is None else str(where)
        require("where", where, where in places, f"a place where anomaly={kind} can be, such as {places[0]}")
        size = ANOMALIES[kind] if size is None else size
        require_number("size", size, 0, 0.99 if kind == "line" else 10)
        return Anomaly(kind, where, start, size, random.uniform(0.5, 3))

    def record(self, duration: float, draw: int = 0, anomaly: Anomaly | None = None) -> Recording:
        """`duration` seconds of PMU frames. Each `draw` is an independent record of the same grid."""
        require_number("duration", duration, 1, _MOST_VALUES // (2 * self.graph.size * self.rate))
        random = np.random.default_rng([self.seed, 3, draw])
        settling = round(_SETTLING * self.rate)
        time = np.arange(-settling, round(duration * self.rate)) / self.rate
        drift = self._drift(time, random)
        injections, onset, changed = drift, len(time), self.truth
        if anomaly and anomaly.kind == "oscillation":
            elapsed = np.maximum(time + 0.5 / self.rate - anomaly.start, 0)
            forcing = anomaly.size * np.sin(2 * np.pi * anomaly.frequency * elapsed)
            injections = drift + np.outer(forcing, np.array(self.graph.buses) == anomaly.where)
        elif anomaly and anomaly.kind == "line":
            kept = 1 - anomaly.size * (np.array(self.graph.lines) == anomaly.where)
            onset = int(np.searchsorted(time, anomaly.start))
            changed = replace(self.truth, susceptance=self.truth.susceptance * kept)
        states = np.zeros((len(time) + 1, 2 * self.graph.size))
        for swing, first, last in ((self.truth, 0, onset), (changed, onset, len(time))):
            if last > first:
                _advance(swing, 1 / self.rate, injections[first:last], states[first : last + 1], random)
        series = Series(time[settling:], self._read(states[settling:-1], random), self.channels, self.rate)
        if anomaly and anomaly.kind in ("stuck", "offset", "replay"):
            _falsify(series, anomaly)
        return Recording(series, drift[settling:])

    def _drift(self, time: Array, random: np.random.Generator) -> Array:
        """At each bus, its own mixture of slow sinusoids."""
        waves = 12
        phase = 2 * np.pi * np.outer(time, 1 / np.geomspace(*_DRIFT_PERIODS, waves))
        mixture = random.standard_normal((2 * waves, self.graph.size)) * self.drift / np.sqrt(waves)
        return np.hstack([np.cos(phase), np.sin(phase)]) @ mixture

    def _read(self, states: Array, random: np.random.Generator) -> Array:
        count = len(self.channels)
        columns = np.concatenate([self.observed, self.observed + self.graph.size])[:count]
        noise = self.pmu_noise * np.repeat([ANGLE_NOISE, FREQUENCY_NOISE], len(self.observed))[:count]
        return states.take(columns, axis=1) + noise * random.standard_normal((len(states), count))


def _advance(swing: Swing, step: float, injections: Array, states: Array, random: np.random.Generator) -> None:
    """Fill `states` on from its first row."""
    discrete = swing.discretise(step)
    states[1:] = random.standard_normal(states[1:].shape) @ np.linalg.cholesky(discrete.covariance).T
    if injections.any():
        states[1:] += injections @ swing.injection_response(discrete.transition, step).T
    for frame in range(len(injections)):
        states[frame + 1] += discrete.transition @ states[frame]


def _falsify(series: Series, anomaly: Anomaly) -> None:
    columns = [index for index, name in enumerate(series.channels) if name.rsplit(" ", 1)[0] == anomaly.where]
    first = min(max(int(np.searchsorted(series.time, anomaly.start)), 1), len(series.time))
    if anomaly.kind == "offset":
        series.values[first:, columns[0]] += anomaly.size
    elif anomaly.kind == "stuck":
        series.values[first:, columns] = series.values[first - 1, columns]
    else:
        series.values[first:, columns] = series.values[: len(series.time) - first, columns]
