"""Leaving local optima. The usual one gives a resonance to the wrong hidden bus, which then looks unlike its kind."""

from collections.abc import Callable

import numpy as np

from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.swing.prior import Prior
from hdem_cli.identification.swing.search import Fit
from hdem_cli.measurements.types import Array

# A bus's oddness is the sum of four squared standard scores. Each restart needs a little more than the last.
_ODD, _ODDER, _DOUBTFUL = 9.0, 2.0, 25.0
_AS_GOOD = 5.0  # optima within this of the best log posterior cannot be ruled out
_SHAKE = 0.25  # of the logs; it also parts twin buses, which would otherwise move as one


def best_fits(
    layout: Layout, first: Fit, run: Callable[[Array], Fit], restarts: int, random: np.random.Generator
) -> list[Fit]:
    """The best fit that was found, then any others that are nearly as good."""
    fits, tries = [first], np.zeros(layout.graph.size)
    for restart in range(restarts):
        best = fits[0]
        oddness = _oddness(layout, best)
        is_odd = oddness > np.where(tries > 0, _DOUBTFUL, _ODD + _ODDER * restart)
        if not is_odd.any() or sum(not fit.converged for fit in fits) > 1:
            break
        oddest = np.argmax(is_odd * oddness / (1 + tries))
        redrawn = _hidden_near(layout, np.arange(len(tries)) == oddest)
        start = _typical(layout, best, redrawn)
        start += min(tries[oddest], 2) * _SHAKE * random.standard_normal(len(start)) * _unknowns_of(layout, redrawn)
        tries += redrawn
        fits.append(run(shaken(layout, start, redrawn, random)))
        fits.sort(key=lambda fit: _height(fit, best.prior))
    lowest = _height(fits[0], fits[0].prior)
    return [fit for fit in fits if _height(fit, fits[0].prior) <= lowest + _AS_GOOD]


def plausible(searches: list[list[Fit]]) -> list[Fit]:
    """Of independent searches, the best. If no other reached its optimum, a better may exist, and none is ruled out."""
    prior = searches[0][0].prior
    best, *others = sorted(searches, key=lambda fits: _height(fits[0], prior))
    alike = [fits for fits in others if _height(fits[0], prior) <= _height(best[0], prior) + _AS_GOOD]
    return best + [fits[0] for fits in alike or others]


def doubtful(layout: Layout, fit: Fit) -> Array:
    """The unknowns around hidden buses that stayed so unlike their kind that the optimum may be a false one."""
    return _unknowns_of(layout, _hidden_near(layout, _oddness(layout, fit) > _DOUBTFUL))


def shaken(layout: Layout, unknowns: Array, chosen: Array, random: np.random.Generator) -> Array:
    moved, shift = unknowns.copy(), _SHAKE * random.standard_normal(len(chosen)) * chosen
    moved[layout.inertia] += shift
    moved[layout.damping] += shift
    return moved


def _oddness(layout: Layout, fit: Fit) -> Array:
    """Zero at observed buses."""
    scores, touches = fit.prior.standard_scores(fit.unknowns) ** 2, abs(layout.graph.incidence)
    of_lines = scores[layout.susceptance] @ touches / touches.sum(axis=0)
    return (scores[layout.inertia] + scores[layout.damping] + scores[layout.power_noise] + of_lines) * layout.is_hidden


def _hidden_near(layout: Layout, chosen: Array) -> Array:
    """The hidden buses within two lines of those chosen."""
    adjacent = abs(layout.graph.laplacian(layout.graph.case_susceptance))
    return layout.is_hidden & (adjacent @ (adjacent @ chosen) > 0)


def _unknowns_of(layout: Layout, buses: Array) -> Array:
    lines = abs(layout.graph.incidence) @ buses > 0
    return np.concatenate([buses, buses, lines, buses, np.zeros(len(layout.states), bool)])


def _height(fit: Fit, prior: Prior) -> float:
    return fit.cost + prior.surprise(fit.unknowns)


def _typical(layout: Layout, fit: Fit, chosen: Array) -> Array:
    """The unknowns, with the chosen buses and their lines at what is usual for their kind."""
    unknowns = fit.unknowns - fit.prior.off_trend(fit.unknowns) * _unknowns_of(layout, chosen)
    unknowns[layout.damping] += unknowns[layout.inertia] - fit.unknowns[layout.inertia]
    return unknowns
