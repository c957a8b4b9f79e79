"""The slowly moving injections, from the balance of power over each block of frames.

A hidden bus's injection cannot be told from its neighbours', so each observed bus carries its share of those, as in a
Kron reduction.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from hdem_cli.grid.swing import Swing
from hdem_cli.identification.interface import Injections
from hdem_cli.identification.swing.intervals import SIGMAS
from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.windows import LONGEST_HOLE
from hdem_cli.measurements.types import Array, Series


def estimate_injections(
    layout: Layout, swing: Swing, covariance: Array, series: Series, length: int
) -> Injections | None:
    """`series` holds the layout's channels; `covariance` is that of the logs of the parameters."""
    graph, observed = layout.graph, layout.observed
    pmu = np.searchsorted(observed, layout.channel_bus[layout.is_angle])
    rows = []
    for record in series.records:
        for first in range(record.start, record.stop - length + 1, length):
            time, angles = series.time[first : first + length], series.values[first : first + length, : len(pmu)]
            relative = angles - angles[:, :1]
            if np.isfinite(relative).mean(axis=0).min() > 0.5:
                if np.isnan(relative).any():  # a swing with a frame left out no longer averages away
                    relative = pd.DataFrame(relative).interpolate(limit=LONGEST_HOLE, limit_area="inside").to_numpy()
                means = np.nanmean(relative, axis=0)
                common, middle = angles - means, (time[0] + time[-1]) / 2
                seen = np.isfinite(angles[:, 0])
                _, speed, curve = np.polynomial.polynomial.polyfit(time[seen] - middle, np.nanmean(common[seen], 1), 2)
                rows.append([middle, speed, 2 * curve, *means[np.argsort(pmu)]])
    if not rows:
        return None
    table = np.array(rows)
    time, frequency, acceleration, angles = table[:, 0], table[:, 1], table[:, 2], table[:, 3:]

    laplacian, hidden = swing.laplacian.toarray(), np.flatnonzero(layout.is_hidden)
    shares = np.eye(graph.size)[:, observed]
    shares[hidden] = -np.linalg.solve(laplacian[np.ix_(hidden, hidden)], laplacian[np.ix_(hidden, observed)])
    across = graph.incidence @ shares
    flows = angles @ across.T * swing.susceptance
    value = flows @ across + (np.outer(frequency, swing.damping) + np.outer(acceleration, swing.inertia)) @ shares
    of_lines, of_damping = (
        covariance[layout.susceptance, layout.susceptance],
        covariance[layout.damping, layout.damping],
    )
    variance = swing.noise @ shares**2 / (length * layout.step)
    variance = variance + np.outer(frequency**2, _carried(of_damping, swing.damping[:, None] * shares))
    variance += [_carried(of_lines, flow[:, None] * across) for flow in flows]
    return Injections(time, tuple(graph.buses[bus] for bus in observed), value, SIGMAS * np.sqrt(variance))


def _carried(covariance: Array, slopes: Array) -> Array:
    """The variance of each column's weighted sum. Few parameters bear on each."""
    thinned = sparse.csc_array(np.where(np.abs(slopes) > 1e-6 * np.abs(slopes).max(), slopes, 0))
    return thinned.T.multiply(thinned.T @ covariance).sum(axis=1)
