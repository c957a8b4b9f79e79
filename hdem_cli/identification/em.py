"""Expectation-maximisation on a known graph with hidden nodes (Shumway and Stoffer), at the steady-state gain.

The observed nodes are read without error, so only the hidden ones are smoothed: their state is driven by the observed
nodes, and is seen through what it adds to their next frame. The noise is independent between nodes.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import dijkstra
from tqdm import tqdm

from hdem_cli.errors import InputError
from hdem_cli.identification.common.assembly import assemble, edges_of, require_steps
from hdem_cli.identification.common.hidden_nodes import Estimate, HiddenNodes
from hdem_cli.identification.common.regression import Regression
from hdem_cli.identification.common.sampling import Sampled, Sampling
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Array, Series
from hdem_cli.settings import require_whole

_TOLERANCE = 0.03  # in log likelihood, for each three steps
_LEAST_SPREAD = 0.15  # of the prior on a weight
_RIVAL = 3.0  # a start that ends within this log likelihood of the best fits as well


@dataclass(frozen=True)
class Em(Sampling):
    restarts: int
    iterations: int
    seed: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("estimator.restarts", self.restarts, 1)
        require_whole("estimator.iterations", self.iterations, 1)
        require_whole("seed", self.seed, 0)

    def fit(self, series: Series, structure: Structure) -> Model:
        if structure.graph is None:
            raise InputError(
                "estimator=em needs a known graph: give graph=edges.csv, or for a grid use estimator=swing"
            )
        sampled = self.sampled(series, structure)
        hidden = tuple(node for node in structure.graph.nodes if node not in series.channels)
        names = series.channels + hidden
        allowed = structure.graph.among(names)
        require_steps(sampled, 10 * int(allowed.sum(axis=1).max()))
        problem, unit = pose(sampled, allowed)
        scale = unit * sampled.sample.scale
        best, doubtful = self._search(problem, scale) if hidden else (_all_observed(problem), np.zeros_like(allowed))

        hidden_scale = math.exp(np.mean(np.log(best.noise * scale**2)) / 2)
        unit = np.append(unit, np.ones(len(hidden)))
        transition = best.transition * unit[:, None] / unit
        notes = ["A hidden node's sign is arbitrary, and its scale is that of a typical channel's noise."] * bool(
            hidden
        )
        if doubtful.any():
            shown = ", ".join(f"{names[source]} -> {names[target]}" for target, source in np.argwhere(doubtful)[:4])
            notes.append(f"The data does not determine {doubtful.sum()} of the weights, among them {shown}.")
        return assemble(
            sampled,
            transition,
            np.diag(np.append(best.noise, np.ones(len(hidden))) * unit**2),
            more_states=dict.fromkeys(hidden, hidden_scale),
            edges=edges_of(transition, names, np.append(sampled.sample.scale, [hidden_scale] * len(hidden))),
            converged=best.converged,
            notes=tuple(notes),
            arrays={"undetermined": doubtful},
        )

    def needs_every_frame(self, sampled: Sampled, structure: Structure) -> bool:
        """The graph is that of one frame to the next."""
        return True

    def _search(self, problem: HiddenNodes, scale: Array) -> tuple[Estimate, Array]:
        """The best of several starts, and the weights that the data leaves open."""
        generator, observed = np.random.default_rng(self.seed), problem.observed
        fits = []
        for _ in tqdm(range(self.restarts), desc="EM starts", disable=None, leave=False):
            # From zero, a hidden node is linked to nothing and never moves.
            start = problem.prior_mean + generator.choice([-0.15, 0.15], problem.allowed.shape) * problem.allowed
            fits.append(problem.climb(Estimate(start, np.ones(observed)), self.iterations, _TOLERANCE))
        best = max(fits, key=lambda fit: fit.merit)
        sizes = np.abs([fit.transition for fit in fits if fit.merit > best.merit - _RIVAL])
        doubtful = np.ptp(sizes, axis=0) > 0.1
        # A node with no path to a channel leaves no trace, so its weights are only the prior's.
        distance = dijkstra(problem.allowed, indices=np.arange(observed), min_only=True, unweighted=True)
        doubtful[np.isinf(distance)] = problem.allowed[np.isinf(distance)]
        even = replace(problem, noise_ratios=1 / scale**2)
        if np.ptp(np.log(best.noise * scale**2)) < 1:
            rival = even.climb(even.step(best), self.iterations, _TOLERANCE)
            if 2 * (best.merit - rival.merit) < (observed - 1) * math.log(len(problem.pairs)):
                best = rival
        return best, doubtful


def pose(sampled: Sampled, allowed: Array) -> tuple[HiddenNodes, Array]:
    """The problem with each column in units of its noise, and those units.

    Weights that touch a hidden node have a wide prior like those between observed nodes. It keeps the ones that the
    data hardly sees from wandering.
    """
    sample, lags, observed = sampled.sample, sampled.lags(2), sampled.sample.size
    starts = sample.starts(lags)
    is_used = (starts - starts[0]) % sampled.stride == 0
    # Runs are joined end to end, so the hidden state is wrong for a moment at each seam.
    if np.mean(np.diff(starts[is_used]) != sampled.stride) > 0.1:
        raise InputError("over a tenth of the frames follow a gap, which is too many for estimator=em")
    pairs = sample.about_levels(lags, sampled.block)[is_used]
    regression, seen = sampled.regression(), allowed[:observed, :observed]
    weights = regression.on_support(seen)
    unit = np.sqrt(np.maximum(np.diag(regression.residual(weights)), 1e-12))
    weights *= unit / unit[:, None]
    pairs /= np.tile(unit, 2)
    own, links = np.diag(weights), weights[seen & ~np.eye(observed, dtype=bool)]
    spread = np.full(allowed.shape, 1.5 * max(math.sqrt(np.mean(links**2)) if len(links) else 0.5, _LEAST_SPREAD))
    np.fill_diagonal(spread, max(2 * own.std(), 2 * _LEAST_SPREAD))
    spread[:observed, :observed] = np.inf
    mean = np.diag(np.append(own, [np.median(own)] * (len(allowed) - observed)))
    return HiddenNodes(pairs, pairs.T @ pairs / len(pairs), allowed, mean, allowed / spread**2), unit


def _all_observed(problem: HiddenNodes) -> Estimate:
    regression = Regression.of_last(problem.products, problem.observed, len(problem.pairs))
    transition = regression.on_support(problem.allowed)
    return Estimate(transition, np.diag(regression.residual(transition)), converged=True)
