"""Carrying series of readings to every frame of a window."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.gp import Posterior, regress
from hdem_cli.recovery.common.kernels import Kernels
from hdem_cli.recovery.common.scans import ScanTable

MOST_FACTORISATIONS = 130  # groups times recipes; beyond it, a few groups choose the recipes for all
PILOT_GROUPS = 4
GROUPS_AT_ONCE = 120


@dataclass(frozen=True)
class Carried:
    """Each series is shapes @ `on_shapes`, plus straight lines through `at_knots`."""

    on_shapes: Array  # (shapes, series)
    at_knots: Array  # (knots, series)
    variance: Array  # (knots, series)


def carry(table: ScanTable, kernels: Kernels, recipes: Array, level_variance: Array, expected: Array) -> Carried:
    """Regress each column of `table`, which has unit noise, on time. The last two arguments are per column."""
    count = table.value.shape[1]
    knots = kernels.knots
    shapes = kernels.shapes.waveforms
    result = Carried(np.zeros((shapes.shape[1], count)), *np.zeros((2, len(knots), count)))
    if not count:
        return result
    groups = _equal_groups(table.clocks, count)

    def fit(members: Array, recipes: Array) -> Posterior:
        frames, read = table.frame[:, members[:, 0]].T, table.valid[:, members[:, 0]].T
        used = np.count_nonzero(recipes, axis=0) > 0
        parts = [part.between(frames, frames) for part in compress(kernels.parts, used)]
        values = table.value[:, members].swapaxes(0, 1)
        mixed = np.tensordot(recipes[:, used], parts, 1)
        return regress(mixed, values, read, level_variance[members], expected[members], members >= 0)

    if len(groups) * len(recipes) > MOST_FACTORISATIONS and len(groups) > PILOT_GROUPS:
        pilot = groups[:: len(groups) // PILOT_GROUPS][:PILOT_GROUPS]
        votes = (fit(pilot, recipes).share * (pilot >= 0)).sum(axis=(1, 2))
        recipes = recipes[np.argsort(-votes)[: max(1, MOST_FACTORISATIONS // len(groups))]]
    used = np.count_nonzero(recipes, axis=0) > 0
    parts, shares = list(compress(kernels.parts, used)), recipes[:, used]
    for members in np.array_split(groups, 1 + len(groups) // GROUPS_AT_ONCE):
        posterior = fit(members, recipes)
        frames, read = table.frame[:, members[:, 0]].T, table.valid[:, members[:, 0]].T
        instants, position = np.unique(frames, return_inverse=True)
        cross = np.stack([part.between(instants, knots) for part in parts])[:, position] * read[..., None]
        cross = cross.swapaxes(-1, -2)
        dual = np.tensordot(shares.T, posterior.dual, 1)
        at_knots = (cross[1:] @ dual[1:]).sum(axis=0) + posterior.level[:, None]
        prior = shares @ [part.variance(knots) for part in parts]
        variance = posterior.variance(np.tensordot(shares, cross, 1), prior)
        on_shapes = (shapes[frames] * read[..., None]).swapaxes(-1, -2) @ dual[0]
        real = members >= 0
        for whole, part in ((result.on_shapes, on_shapes), (result.at_knots, at_knots), (result.variance, variance)):
            whole[:, members[real]] = part.swapaxes(0, 1)[:, real]
    return result


def _equal_groups(clocks: list[Array], count: int) -> Array:
    """(groups, size): series that share a clock, cut and padded with -1 so that they can be solved as one batch."""
    size = -(-3 * count // (2 * len(clocks))) if len(clocks) > 1 else count
    size = min(size, max(len(members) for members in clocks))
    padded = [np.concatenate([members, np.full(-len(members) % size, -1)]) for members in clocks]
    return np.concatenate(padded).reshape(-1, size)
