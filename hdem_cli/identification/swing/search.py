"""Fisher scoring with Levenberg's damping, learning the prior on the way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import cho_factor, cho_solve, inv

from hdem_cli.identification.swing.prior import Prior
from hdem_cli.measurements.types import Array

_LONGEST_STEP = 1.0  # of any log
_SHORT_STEP = 0.15  # one that went as foreseen, and is shorter, leaves the information as it was
_SETTLED = 0.01  # the mean square of the step that remains, in standard errors
_NEAR = 3.0  # the same measure, below which the estimates are good enough to learn the prior from


class Criterion(Protocol):
    def evaluate(self, unknowns: Array) -> tuple[float, Array]:
        """The cost, on the scale of minus a log likelihood, and its gradient."""

    def information(self, unknowns: Array) -> Array: ...


@dataclass(frozen=True)
class Fit:
    unknowns: Array
    information: Array
    prior: Prior
    cost: float  # without the prior
    converged: bool


@dataclass(frozen=True)
class _Point:
    unknowns: Array
    cost: float
    gradient: Array

    def height(self, prior: Prior) -> float:
        return self.cost + prior.evaluate(self.unknowns)[0]


def search(criterion: Criterion, unknowns: Array, prior: Prior, most_steps: int, on_step: Callable[[], object]) -> Fit:
    """The valleys curve, so a good step may climb a wall. It is undone only if the next does not come down lower."""
    here = best = _Point(unknowns, *criterion.evaluate(unknowns))
    information = best_information = criterion.information(unknowns)
    restraint, lessons = 10.0, 0
    for _ in range(most_steps):
        on_step()
        slope = here.gradient + prior.evaluate(here.unknowns)[1]
        if here is best:
            covariance = inv(information + prior.precision, assume_a="pos")
            remaining = slope @ covariance @ slope / len(slope)
            if remaining < _NEAR:
                prior, lessons = prior.learn(here.unknowns - covariance @ slope, covariance), lessons + 1
                slope = here.gradient + prior.evaluate(here.unknowns)[1]
                if lessons > 1 and slope @ covariance @ slope < _SETTLED * len(slope):
                    return Fit(here.unknowns, information, prior, here.cost, True)
        curvature = information + prior.precision
        step, used = _restrained_step(curvature, slope, restraint if here is best else 10 * restraint + 100)
        trial = _Point(here.unknowns + step, *criterion.evaluate(here.unknowns + step))
        gained = best.height(prior) - trial.height(prior)
        ratio = gained / -(slope @ step + step @ curvature @ step / 2)
        if here is best:
            restraint = max(used / 5, 0.1) if ratio > 0.5 else used if ratio > 0.2 else 2 * used + 1
        elif not gained > 0:
            here, information, restraint = best, best_information, 5 * restraint + 10
            continue
        if np.abs(step).max() > _SHORT_STEP or ratio < 0.5:
            information = criterion.information(trial.unknowns)
        here = trial
        if gained > 0:
            best, best_information = here, information
    return Fit(best.unknowns, best_information, prior, best.cost, False)


def _restrained_step(curvature: Array, slope: Array, restraint: float) -> tuple[Array, float]:
    while True:
        step = -cho_solve(cho_factor(curvature + restraint * np.eye(len(slope))), slope)
        if np.abs(step).max() <= _LONGEST_STEP:
            return step, restraint
        restraint *= 3
