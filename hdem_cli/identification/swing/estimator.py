"""Each bus's inertia and damping, each line's susceptance, and the injections, from PMUs at all buses or some."""

from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from hdem_cli.errors import InputError
from hdem_cli.identification.interface import Edges, Model, Parameters, Structure
from hdem_cli.identification.swing.fitting import Fitting
from hdem_cli.identification.swing.injections import estimate_injections
from hdem_cli.identification.swing.intervals import parameter_table, ratio_covariance, rescaled
from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.swing.readings import choose_readings
from hdem_cli.identification.windows import SETTLING, TREND_TERMS, Windows, cut_windows
from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.types import Series
from hdem_cli.settings import require_number, require_whole

_LEAST_SECONDS = 20
_LEAST_RATE = 10
_MOST_BUSES = 2500
_POOR_FIT, _NO_FIT = 1.5, 4.0  # of the misfit, which is 1 for the right model


@dataclass(frozen=True)
class SwingEstimator:
    total_inertia: float | None
    drift_period: float
    restarts: int
    most_steps: int
    seed: int

    def __post_init__(self) -> None:
        if self.total_inertia is not None:
            require_number("total_inertia", self.total_inertia, 0, strict=True)
        require_number("drift_period", self.drift_period, 2, 120)
        require_whole("restarts", self.restarts, 0)
        require_whole("most_steps", self.most_steps, 1)
        require_whole("seed", self.seed, 0)

    def fit(self, series: Series, structure: Structure) -> Model:
        readings = choose_readings(series, structure)
        layout, graph, series = readings.layout, readings.layout.graph, readings.series
        length = min(round(self.drift_period * series.rate), max(part.stop - part.start for part in series.records))
        windows = _usable_windows(layout, series, length)
        with tqdm(desc="swing", unit="step", disable=None, leave=False) as progress:
            fits, misfit = Fitting(layout, self.most_steps, self.restarts, self.seed, progress.update).run(windows)
        swing = layout.swing(rescaled(layout, fits[0].unknowns, self.total_inertia or 1.0))
        covariance = max(misfit, 1) * ratio_covariance(layout, fits[0], fits[0].prior.precision)
        parameters = parameter_table(layout, fits, covariance, misfit, self.total_inertia)
        if misfit > _NO_FIT:
            parameters = replace(parameters, determined=np.zeros_like(parameters.determined))
        discrete = swing.discretise(layout.step)
        ends = (tuple(graph.buses[bus] for bus in end) for end in (graph.source, graph.target))
        return Model(
            step=layout.step,
            states=tuple(f"{bus} {quantity}" for quantity in ("angle", "frequency") for bus in graph.buses),
            transition=discrete.transition,
            process_noise=discrete.covariance,
            channels=series.channels,
            observation=np.eye(2 * graph.size)[layout.states],
            sensor_noise=np.exp(fits[0].unknowns[layout.sensor_noise]),
            level=np.nanmean(series.values, axis=0),
            edges=Edges(next(ends), next(ends), swing.susceptance, directed=False),
            drift_period=self.drift_period,
            parameters=parameters,
            injections=estimate_injections(layout, swing, covariance, series, length),
            bus_channels=readings.bus_channels,
            converged=fits[0].converged,
            notes=readings.notes + _notes(layout, parameters, misfit),
            chosen={"misfit": misfit, "seconds_used": float(windows.counted.sum() * layout.step)},
            arrays={"inertia": swing.inertia, "damping": swing.damping, "power_noise": swing.noise},
        )


def _usable_windows(layout: Layout, series: Series, length: int) -> Windows:
    if layout.graph.size > _MOST_BUSES:
        raise InputError(f"estimator=swing takes up to {_MOST_BUSES} buses, and the case has {layout.graph.size}")
    if series.rate < 0.99 * _LEAST_RATE:
        raise InputError(
            f"estimator=swing needs {_LEAST_RATE} frames a second or more, and the data has {series.rate:g}"
        )
    windows = cut_windows(series, layout.differences, length, round(SETTLING * series.rate), TREND_TERMS)
    if (seconds := windows.counted.sum() / series.rate) < _LEAST_SECONDS:
        raise InputError(
            f"estimator=swing needs {_LEAST_SECONDS} s of data clear of gaps, and there are {seconds:.0f} s; "
            "give a longer record, or leave out the channels with most gaps"
        )
    return windows


def _notes(layout: Layout, parameters: Parameters, misfit: float) -> tuple[str, ...]:
    notes = []
    if misfit > _POOR_FIT:
        result = "no value counts as determined" if misfit > _NO_FIT else "the intervals are widened to match"
        notes.append(
            f"The swing model does not fit well (misfit {misfit:.1f}, where 1 is right), so {result}. "
            "Check that the case is this grid's, and that each channel is at the bus that it names."
        )
    if misfit <= _NO_FIT:
        for kind in dict.fromkeys(parameters.kind):
            rows = zip(parameters.kind, parameters.name, parameters.determined, strict=True)
            if names := [name for its_kind, name, determined in rows if its_kind == kind and not determined]:
                notes.append(f"The data does not determine the {kind} of {first_few(names)}.")
    if len(layout.observed) < layout.graph.size:
        notes.append("Each injection includes its bus's share of those at hidden buses.")
    return tuple(notes)
