"""Leaving local optima. The usual one gives a resonance to the wrong hidden bus, which then looks unlike its kind."""

from collections.abc import Callable

import numpy as np

from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.swing.prior import Prior
from hdem_cli.identification.swing.search import Fit
from hdem_cli.measurements.types import Array

_SUSPECT = 9.0  # a hidden bus is restarted if the squares of its standard scores sum to more
_AS_GOOD = 5.0  # optima within this of the best log posterior cannot be ruled out
_SHAKE = 0.25  # of the logs; it also parts twin buses, which would otherwise move as one


def best_fits(
    layout: Layout, first: Fit, run: Callable[[Array], Fit], restarts: int, random: np.random.Generator
) -> list[Fit]:
    """The best fit that was found, then any others that are nearly as good."""
    adjacent = abs(layout.graph.laplacian(layout.graph.case_susceptance))
    fits = [first]
    tries = np.zeros(layout.graph.size)
    for _ in range(restarts):
        best = fits[0]
        scores = best.prior.standard_scores(best.unknowns) ** 2
        oddness = scores[layout.inertia] + scores[layout.damping] + scores[layout.power_noise]
        oddness += scores[layout.susceptance] @ abs(layout.graph.incidence) / ((adjacent > 0).sum(axis=1) - 1)
        oddness *= layout.is_hidden / (1 + tries)
        if oddness.max() < _SUSPECT:
            break
        redrawn = layout.is_hidden & (adjacent @ adjacent[[oddness.argmax()]].toarray()[0] > 0)
        tries += redrawn
        fits.append(run(shaken(layout, _typical(layout, best, redrawn), redrawn, random)))
        fits.sort(key=lambda fit: _height(fit, best.prior))
    lowest = _height(fits[0], fits[0].prior)
    return [fit for fit in fits if _height(fit, fits[0].prior) <= lowest + _AS_GOOD]


def _height(fit: Fit, prior: Prior) -> float:
    return fit.cost + prior.surprise(fit.unknowns)


def _typical(layout: Layout, fit: Fit, chosen: Array) -> Array:
    """The unknowns, with the chosen buses and their lines at what is usual for their kind."""
    lines = abs(layout.graph.incidence) @ chosen > 0
    moved = np.concatenate([chosen, chosen, lines, chosen, np.zeros(len(layout.states), bool)])
    unknowns = np.where(moved, fit.unknowns - fit.prior.off_trend(fit.unknowns), fit.unknowns)
    unknowns[layout.damping] += unknowns[layout.inertia] - fit.unknowns[layout.inertia]
    return unknowns


def shaken(layout: Layout, unknowns: Array, chosen: Array, random: np.random.Generator) -> Array:
    moved, shift = unknowns.copy(), _SHAKE * random.standard_normal(len(chosen)) * chosen
    moved[layout.inertia] += shift
    moved[layout.damping] += shift
    return moved
