"""The two roads from windows to a fit: the likelihood, or instruments for a large grid that is fully observed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.identification.holes import fill_holes
from hdem_cli.identification.swing.instrumental import Instrumental, Moments
from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.swing.likelihood import Likelihood, steady_filter
from hdem_cli.identification.swing.prior import Prior
from hdem_cli.identification.swing.restarts import best_fits, plausible, shaken
from hdem_cli.identification.swing.search import Fit, search
from hdem_cli.identification.swing.start import first_guess
from hdem_cli.identification.windows import Windows
from hdem_cli.measurements.types import Array

_INSTRUMENTS_FROM = 100  # buses
_FRAMES_PER_BUS = 10  # that instruments need
_MOST_BUSES_BY_LIKELIHOOD = 600
_MOSTLY_HIDDEN, _MORE_SEARCHES = 0.55, 2  # above this share, false optima are common and need not look odd
_FILLS = 3  # rounds of drawing the missing values and fitting again
_FIRST_WINDOWS, _FIRST_STEPS = 6, 2  # from which the instruments' first weights come, and for which they serve


@dataclass(frozen=True)
class Fitting:
    layout: Layout
    most_steps: int
    restarts: int
    seed: int
    on_step: Callable[[], object]

    def run(self, windows: Windows) -> tuple[list[Fit], float]:
        """The best fit, any that are as good, and how badly the best one fits."""
        buses = self.layout.graph.size
        if self.layout.is_complete and _INSTRUMENTS_FROM <= buses <= windows.counted.sum() / _FRAMES_PER_BUS:
            return self.by_instruments(windows)
        if buses > _MOST_BUSES_BY_LIKELIHOOD:
            raise InputError(
                f"above {_MOST_BUSES_BY_LIKELIHOOD} buses, estimator=swing needs angle and frequency at every bus, and "
                f"{_FRAMES_PER_BUS} frames a bus; give a reduced case, or use estimator=least_squares without network="
            )
        return self.by_likelihood(windows)

    def by_likelihood(self, windows: Windows) -> tuple[list[Fit], float]:
        layout, random = self.layout, np.random.default_rng(self.seed)
        likelihood = Likelihood(layout, windows)

        def run(start: Array) -> Fit:
            return search(likelihood, start, Prior.about(layout, start), self.most_steps, self.on_step)

        guess = first_guess(layout, windows)
        fit = run(shaken(layout, guess, layout.is_hidden, random))
        for _ in range(_FILLS * windows.holes.any()):
            likelihood = Likelihood(layout, self._filled(likelihood.windows, fit))
            fit = run(fit.unknowns)
        firsts = [fit]
        if self.restarts and layout.is_hidden.mean() > _MOSTLY_HIDDEN:
            firsts += [run(shaken(layout, guess, layout.is_hidden, random)) for _ in range(_MORE_SEARCHES)]
        fits = plausible([best_fits(layout, first, run, self.restarts, random) for first in firsts])
        return fits, likelihood.misfit(fits[0].unknowns)

    def by_instruments(self, windows: Windows) -> tuple[list[Fit], float]:
        layout = self.layout
        moments, unknowns = Moments.of(windows), first_guess(layout, windows)
        prior = Prior.about(layout, unknowns[: layout.power_noise.stop])
        first, full = (_FIRST_WINDOWS, _FIRST_STEPS), (windows.count, self.most_steps)
        fills = _FILLS * int(windows.holes.any())
        for index, (most_windows, most_steps) in enumerate([first] * (1 + fills) + [full]):
            criterion = Instrumental.at(layout, moments, unknowns, most_windows)
            fit = search(criterion, criterion.with_measured_noise(unknowns), prior, most_steps, self.on_step)
            unknowns, prior = np.append(fit.unknowns, np.log(criterion.sensor_noise)), fit.prior
            fit = replace(fit, unknowns=unknowns)
            if index < fills:
                moments = Moments.of(self._filled(moments.windows, fit))
        return [fit], criterion.misfit(unknowns)

    def _filled(self, windows: Windows, fit: Fit) -> Windows:
        discrete = self.layout.swing(fit.unknowns).discretise(self.layout.step)
        return fill_holes(windows, steady_filter(self.layout, discrete, fit.unknowns))
