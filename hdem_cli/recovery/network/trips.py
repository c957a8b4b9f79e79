"""What a lasting step was: a branch opening, or power lost or gained at a bus. Machines may do anything meanwhile."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from hdem_cli.grid.impedance import Impedance
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.levels import Levels
from hdem_cli.recovery.common.patterns import principal_axes
from hdem_cli.recovery.common.window import Window

CANDIDATE_VALUES = 320_000  # candidate branches (or buses) times buses; a large grid tries those nearest the step
SHAPES_KEPT = 30
MACHINE_MOVES = np.array([3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1])
MODEL_ERROR = 0.08  # of the step
ERROR_DIRECTIONS = 15


@dataclass(frozen=True)
class Explanations:
    """Candidates for one step: branches, then buses."""

    branches: Array
    buses: Array
    log_odds: Array  # the Bayes factor of each against the machines alone
    likeliest: Array  # candidates, best first
    shapes: Array  # (likeliest, columns): the step that each would make

    @cached_property
    def probability(self) -> Array:
        """What is left over is the probability that only machines moved."""
        score = self.log_odds - np.log(len(self.log_odds))
        return np.exp(score - np.logaddexp(0, np.logaddexp.reduce(score)))


class TripFinder:
    """`bus` is the network's bus for each column; the first columns are measured, with the given `noise`."""

    def __init__(self, impedance: Impedance, bus: Array, noise: Array, machines: Array) -> None:
        self._impedance, self._bus, self._noise = impedance, bus, noise
        whitened = machines[: len(noise)] / noise[:, None]
        self._power, mixtures = principal_axes(whitened, len(noise), 0)
        self._axes = whitened @ mixtures
        self._prepared = lru_cache(maxsize=2)(self._prepare)

    def explain(self, step: Array, variance: float) -> Explanations:
        """`variance` is that of the step's error, in units of each channel's noise."""
        seen = step / self._noise
        along = self._axes.T @ seen
        branches, buses = self._candidates(seen - self._axes @ along)
        signatures, whitened, projected, gram = self._prepared(branches, buses)
        variance += MODEL_ERROR**2 * np.mean(seen**2) + 1e-3
        ratio = MACHINE_MOVES[:, None] ** 2 * self._power / variance
        taken = ratio / (1 + ratio)  # (moves, axes)
        misfit, volume = (seen @ seen - taken @ along**2) / variance, np.log1p(ratio).sum(axis=1)
        pull = (
            (whitened @ seen)[..., None] - (projected @ (taken * along).T).reshape(3, -1, len(taken))
        ) / variance  # (3, candidates, moves)
        (own, cross_0, cross_1, power_0, across, power_1) = (
            gram[0][..., None] - (gram[1] @ taken.T).reshape(6, -1, len(taken))
        ) / variance
        left_0, left_1 = pull[1] - cross_0, pull[2] - cross_1
        determinant = np.maximum((1 + power_0) * (1 + power_1) - across**2, 1)
        currents = np.stack([(1 + power_1) * left_0 - across * left_1, (1 + power_0) * left_1 - across * left_0])
        currents /= determinant
        left = misfit - 2 * pull[0] + own - currents[0] * left_0 - currents[1] * left_1
        score = -0.5 * (left + volume + np.log(determinant))
        best = currents[:, np.arange(len(score)), score.argmax(axis=1)].T
        log_odds = np.logaddexp.reduce(score, axis=1) - np.logaddexp.reduce(-0.5 * (misfit + volume))
        # What even the best leaves, beyond noise, is model error in a few directions, which could pass for a trip.
        excess = left.flat[score.argmax()] - len(seen) - 2 * np.sqrt(2 * len(seen))
        log_odds /= 1 + max(excess, 0) / ERROR_DIRECTIONS
        likeliest = np.argsort(-log_odds)[:SHAPES_KEPT]
        shapes = signatures[0, likeliest] + np.einsum("kcb,ck->cb", signatures[1:, likeliest], best[likeliest])
        return Explanations(np.array(branches, int), np.array(buses, int), log_odds, likeliest, shapes)

    def _candidates(self, local: Array) -> tuple[tuple[int, ...], tuple[int, ...]]:
        network = self._impedance.elements.network
        score = np.zeros(network.size)
        score[self._bus[: len(local)]] = np.abs(local)
        ends = np.maximum(score[network.branches.source], score[network.branches.target])
        score[network.buses.internal] = -1
        most = max(CANDIDATE_VALUES // network.size, SHAPES_KEPT)
        branches, buses = (np.sort(np.argsort(-each)[:most]) for each in (ends, score))
        return tuple(branches.tolist()), tuple(buses[score[buses] >= 0].tolist())

    def _prepare(self, branches: tuple[int, ...], buses: tuple[int, ...]) -> tuple[Array, Array, Array, list[Array]]:
        parts = (self._opening(np.array(branches, int)), self._injecting(np.array(buses, int)))
        expected, free = (self._impedance.relative(np.vstack(pair))[:, self._bus] for pair in zip(*parts, strict=True))
        signatures = np.stack([expected.real, free.real, free.imag])
        whitened = signatures[..., : len(self._noise)] / self._noise
        projected = whitened @ self._axes
        pairs = list(zip(*np.triu_indices(3), strict=True))
        whole = np.array([np.einsum("ij,ij->i", whitened[a], whitened[b]) for a, b in pairs])
        return (
            signatures,
            whitened,
            np.vstack(projected),
            [whole, np.vstack([projected[a] * projected[b] for a, b in pairs])],
        )

    def _opening(self, chosen: Array) -> tuple[Array, Array]:
        """The change of voltage at the case's flow, and for a typical error in that flow."""
        impedance, grid = self._impedance, self._impedance.elements
        branches, voltage, each = grid.network.branches, impedance.voltage, np.arange(len(chosen))
        source, target, tap = branches.source[chosen], branches.target[chosen], np.abs(branches.tap[chosen])
        from_source, from_target = impedance.rows(source) / tap[:, None], impedance.rows(target)

        def across(change: Array) -> Array:
            return impedance.admittance[chosen] * (change[each, source] / tap - change[each, target])

        transfer = from_source - from_target
        detour = 1 - across(transfer)
        closes_loop = np.abs(detour) > 1e-3
        transfer *= (closes_loop / np.where(closes_loop, detour, 1))[:, None]
        flow = grid.admittance[chosen] * (voltage[source] / tap - voltage[target])
        charged = from_source * (voltage[source] / tap)[:, None] + from_target * voltage[target, None]
        charged *= (0.5j * branches.charging[chosen] * closes_loop)[:, None]
        expected = charged + transfer * (flow + across(charged))[:, None]
        return expected, transfer * (0.2 * np.abs(flow) + 0.02)[:, None]

    def _injecting(self, chosen: Array) -> tuple[Array, Array]:
        grid = self._impedance.elements
        size = np.maximum(np.abs(grid.network.buses.load), np.abs(grid.generation))[chosen] + 0.01
        free = self._impedance.rows(chosen) * size[:, None]
        return np.zeros_like(free), free


def explain_steps(window: Window, levels: Levels, level: Array, finder: TripFinder) -> list[Explanations | None]:
    """What each of the window's changes, from the SCADA buses' `level`, may have been; None if no scan followed."""
    scans, pmus = window.beyond_pmus, len(window.pmu_level)
    before, count_before = np.concatenate([np.zeros(pmus), level]), levels.worth(window)
    explained: list[Explanations | None] = []
    for start, stop in zip(window.change_frames, [*window.change_frames[1:], window.length], strict=False):
        inside = (scans.frame >= start) & (scans.frame < stop) & scans.valid
        after, count = scans.mean(inside)
        if not count.any() or not count_before:
            explained.append(None)
            continue
        # The PMUs are averaged over the same instants as the scans, so that both hold the same swings.
        at_pmus = np.bincount(scans.frame[inside], minlength=window.length) @ window.deviation / count.sum()
        after = np.concatenate(
            [at_pmus, np.where(count > 0, after, before[pmus:] - before[:pmus].mean()) + at_pmus.mean()]
        )
        count_after = max(float(count.mean()), 1)
        explained.append(finder.explain(after - before, 1 / count_before + 1 / count_after))
        before, count_before = after, count_after
    return explained
