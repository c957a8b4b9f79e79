"""From fits to the table of parameters: 95% intervals, and which values the data determines."""

import numpy as np
from scipy.linalg import inv

from hdem_cli.identification.interface import Parameters
from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.swing.restarts import doubtful
from hdem_cli.identification.swing.search import Fit
from hdem_cli.measurements.types import Array

SIGMAS = 1.96
_DETERMINED = np.log(1.5)  # a value is determined if the data alone holds it within this factor
_OPEN_SPREAD = 3.0  # of a prior that says nothing


def rescaled(layout: Layout, unknowns: Array, total_inertia: float) -> Array:
    """The same dynamics, with the inertias summing to `total_inertia`."""
    shift = np.log(total_inertia / np.exp(unknowns[layout.inertia]).sum())
    scaled = unknowns.copy()
    scaled[: layout.susceptance.stop] += shift
    scaled[layout.power_noise] += 2 * shift
    return scaled


def ratio_covariance(layout: Layout, fit: Fit, prior_precision: Array) -> Array:
    """Of the logs of inertia, damping and susceptance, each over the total inertia."""
    count = layout.susceptance.stop
    covariance = inv(fit.information + prior_precision, assume_a="pos")[:count, :count]
    shares = np.exp(rescaled(layout, fit.unknowns, 1.0)[layout.inertia])
    with_total = shares @ covariance[layout.inertia]
    return covariance - with_total - with_total[:, None] + with_total[layout.inertia] @ shares


def parameter_table(
    layout: Layout, fits: list[Fit], covariance: Array, misfit: float, total: float | None
) -> Parameters:
    """The first fit's values. Intervals also span the other fits, and buses that the PMUs cannot tell apart."""
    graph, physical = layout.graph, slice(0, layout.susceptance.stop)
    logs = np.array([rescaled(layout, fit.unknowns, total or 1.0)[physical] for fit in fits])
    half_width = SIGMAS * np.sqrt(covariance.diagonal())
    kinds = _interchangeable(layout)
    lowest, highest = np.full(len(kinds), np.inf), np.full(len(kinds), -np.inf)
    np.minimum.at(lowest, kinds, logs.min(axis=0) - half_width)
    np.maximum.at(highest, kinds, logs.max(axis=0) + half_width)
    unaided = ratio_covariance(layout, fits[0], fits[0].prior.widened(physical, _OPEN_SPREAD).precision).diagonal()
    determined = SIGMAS * np.sqrt(max(misfit, 1) * unaided) < _DETERMINED
    determined &= (np.bincount(kinds)[kinds] == 1) & (np.ptp(logs, axis=0) < half_width)
    determined &= ~doubtful(layout, fits[0])[physical]
    return Parameters(
        kind=("inertia",) * graph.size + ("damping",) * graph.size + ("susceptance",) * len(graph.lines),
        name=graph.buses + graph.buses + graph.lines,
        value=np.exp(logs[0]),
        lower=np.exp(lowest[kinds]),
        upper=np.exp(highest[kinds]),
        determined=determined,
        are_ratios=total is None,
    )


def _interchangeable(layout: Layout) -> Array:
    """A label for each parameter, shared by those of hidden buses that stand alike in the graph (colour refinement)."""
    graph = layout.graph
    neighbours = graph.laplacian(graph.case_susceptance).tolil().rows
    colours = np.zeros(graph.size, int)
    colours[layout.observed] = 1 + np.arange(len(layout.observed))
    while True:
        seen: dict[tuple[int, ...], int] = {}
        views = [(colours[bus], *sorted(colours[others])) for bus, others in enumerate(neighbours)]
        refined = np.array([seen.setdefault(view, len(seen)) for view in views])
        if len(seen) == len(set(colours)):
            break
        colours = refined
    ends = np.sort(np.column_stack([refined[graph.source], refined[graph.target]]))
    lines = np.unique(ends, axis=0, return_inverse=True)[1]
    return np.concatenate([refined, graph.size + refined, 2 * graph.size + lines])
