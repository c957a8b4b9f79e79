"""The `fusion` method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.common.assembly import Assembly
from hdem_cli.recovery.common.findings import findings
from hdem_cli.recovery.common.levels import Levels, learn_levels
from hdem_cli.recovery.common.patterns import clear_patterns
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.common.threads import by_window
from hdem_cli.recovery.common.time_model import Guess
from hdem_cli.recovery.common.window import Window
from hdem_cli.recovery.fusion.regression import Features, Rows, fit_weights
from hdem_cli.recovery.fusion.sags import estimate_sag, fault_terms
from hdem_cli.recovery.interface import OnIteration
from hdem_cli.settings import require

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network


WIDENING = 1.45  # of the variance: with no network, levels and patterns are learnt from the very scans they explain


@dataclass(frozen=True)
class Fusion:
    find_delay: bool

    def __post_init__(self) -> None:
        require("method.find_delay", self.find_delay, isinstance(self.find_delay, bool), "true or false")

    @by_window()
    def fit(
        self, measurements: Measurements, network: "Network | None" = None, on_iteration: OnIteration | None = None
    ) -> Assembly:
        if not measurements.scada.channels:
            raise InputError("no SCADA channel is left to recover: each is empty, de-energised or has a PMU of its own")
        streams = Streams.of(measurements, self.find_delay)

        def learn(windows: Sequence[Window]) -> tuple[Regression, Levels]:
            return Regression(windows, streams), learn_levels(windows, streams.noise)

        regression, levels = learn(list(streams.sample.values()))
        sags = [estimate_sag(terms, measurements.pmu.rate) for terms in fault_terms(streams, regression.rows, levels)]
        return Assembly(streams, levels, learn, regression, sags, findings(streams))


class Regression:
    """Guesses by the pooled regression, and expects errors like those it made in the sample."""

    def __init__(self, windows: Sequence[Window], streams: Streams) -> None:
        self._noise = streams.scan_noise.deviation
        self._features = Features.of(windows)
        self.rows = Rows.of(windows, self._features, float(np.median(streams.noise)))
        self._weights, leverage = fit_weights(self.rows)
        self._widening = WIDENING * (1 + leverage) / (1 - leverage.clip(max=0.8))
        self._patterns, self._own = self._errors(windows)

    def __call__(self, window: Window) -> Guess:
        size = self._size(window)
        features = self._features.at(window, np.arange(window.length))
        return Guess(features, self._weights, self._patterns * np.sqrt(size), self._own * size, self._widening)

    def _size(self, window: Window) -> float:
        return float(np.mean(window.deviation**2) + 0.3 * np.median(self._noise**2))

    def _errors(self, windows: Sequence[Window]) -> tuple[Array, Array]:
        """The patterns that stand clear of the noise, and the rest, for a window of size one."""
        errors = []
        for row, window in enumerate(windows):
            scans = window.own_scans
            placed = replace(scans, frame=self.rows.instant[row, : len(scans.frame)])
            left = scans.holding(scans.value - placed.sample(self.rows.features, self._weights))
            left = left.holding((left.value - left.mean(left.valid)[0]) / self._noise)
            errors.append(left.at(left.rounds, window.cuts)[0])
        patterns, own, shares = clear_patterns(errors)
        size = shares @ [self._size(window) for window in windows]
        if not size:  # no scans at all: a bus may differ from the PMUs' mean by half its motion
            return patterns, np.full(len(own), 0.3)
        return patterns * self._noise[:, None] / np.sqrt(size), np.maximum(own * self._noise**2 / size, 1e-3)
