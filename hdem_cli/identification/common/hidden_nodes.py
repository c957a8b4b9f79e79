"""The steps of expectation-maximisation for a first-order process whose last nodes are hidden."""

from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.identification.common.regression import Regression
from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.measurements.types import Array


@dataclass(frozen=True)
class Estimate:
    transition: Array  # (nodes, nodes)
    noise: Array  # (observed,), variances. A hidden node's is 1, which fixes its scale
    merit: float = -np.inf  # log likelihood plus log prior, before the latest step
    converged: bool = False


@dataclass(frozen=True)
class HiddenNodes:
    pairs: Array  # (steps, 2 observed): each frame beside the next
    products: Array  # their mean outer product
    allowed: Array  # (nodes, nodes)
    prior_mean: Array  # (nodes, nodes)
    prior_precision: Array  # (nodes, nodes); 0 for none
    noise_ratios: Array | None = None  # (observed,), if only the noise's overall level is free

    @property
    def observed(self) -> int:
        return self.pairs.shape[1] // 2

    def expect(self, estimate: Estimate) -> tuple[Regression, float]:
        """The expected moments of all nodes, and the log likelihood of each observed frame given those before."""
        seen, unseen = slice(self.observed), slice(self.observed, None)
        transition, steps = estimate.transition, len(self.pairs)
        own, readout = transition[unseen, unseen], transition[seen, unseen]
        now = self.pairs[:, seen]
        surprise, inputs = self.pairs[:, unseen] - now @ transition[seen, seen].T, now @ transition[unseen, seen].T
        smoothed = SteadyFilter.of(own, np.eye(len(own)), readout, np.diag(estimate.noise)).smooth(surprise, inputs)
        hidden = np.hstack([smoothed.mean, np.vstack([smoothed.mean[1:], smoothed.mean[-1] @ own.T + inputs[-1]])])
        spread, lagged = smoothed.covariance, smoothed.lag_covariance
        mixed = hidden.T @ self.pairs / steps
        among = hidden.T @ hidden / steps + np.block([[spread, lagged.T], [lagged, spread]])
        halves = np.arange(2 * self.observed).reshape(2, -1), 2 * self.observed + np.arange(2 * len(own)).reshape(2, -1)
        order = np.hstack(halves).ravel()
        moments = np.block([[self.products, mixed.T], [mixed, among]])[np.ix_(order, order)]
        return Regression.of_last(moments, len(transition), steps), smoothed.log_likelihood

    @np.errstate(over="raise", invalid="raise")
    def step(self, estimate: Estimate) -> Estimate:
        regression, log_likelihood = self.expect(estimate)
        ridge = self.prior_precision * np.append(estimate.noise, np.ones(len(self.allowed) - self.observed))[:, None]
        ridge /= regression.count
        transition = replace(regression, cross=regression.cross + ridge * self.prior_mean).on_support(
            self.allowed, ridge
        )
        noise = np.maximum(np.diag(regression.residual(transition))[: self.observed], 1e-10)
        if self.noise_ratios is not None:
            noise = self.noise_ratios * np.mean(noise / self.noise_ratios)
        surprise = np.sum(self.prior_precision * (estimate.transition - self.prior_mean) ** 2)
        return Estimate(transition, noise, log_likelihood - surprise / 2)

    def climb(self, estimate: Estimate, iterations: int, tolerance: float) -> Estimate:
        """Iterate until three steps gain less than `tolerance`, extrapolating as SQUAREM does."""
        longest, reached = 4.0, -np.inf
        for _ in range(0, iterations, 3):
            once = self.step(estimate)
            twice = self.step(once)
            if twice.merit - reached < tolerance:
                return replace(twice, converged=True)
            reached = twice.merit
            start, first, second = (np.append(one.transition, np.log(one.noise)) for one in (estimate, once, twice))
            speed, bend = first - start, second - 2 * first + start
            length = np.clip(np.linalg.norm(speed) / (np.linalg.norm(bend) + 1e-300), 1, longest)
            leap = start + 2 * length * speed + length**2 * bend
            shape, observed = estimate.transition.shape, self.observed
            try:
                estimate = self.step(Estimate(leap[:-observed].reshape(shape), np.exp(leap[-observed:].clip(-30, 30))))
            except (np.linalg.LinAlgError, FloatingPointError):  # the leap made an unstable node that nothing reveals
                estimate = Estimate(twice.transition, twice.noise)
            if estimate.merit >= reached:
                longest *= 2 if length == longest else 1
            else:
                estimate, longest = twice, max(longest / 4, 2)
        return estimate
