"""The posterior over one fault's place, given what the other faults say about the case.

At each place the sag is linearised in all its causes, so the depths are Gaussian. The fault's own model error has
one of a few sizes, so that a fault that fits nowhere gets wide error bars and no say in the calibration.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from hdem_cli.grid.faults import Faults, Places
from hdem_cli.grid.impedance import Impedance
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.network import aftermath
from hdem_cli.recovery.network.parameters import Belief, Constraint, Corrections
from hdem_cli.recovery.network.screen import REACTANCE_SPREAD, TYPICAL_REACTANCE, Evidence, screen
from hdem_cli.recovery.network.sensitivity import DIRECT, SHARED_DIRECT, Sensitivity, influential_elements

ERROR_SIZES = np.array([0.3, 1, 2.5, 7, 20])
OWN_BRANCH, OWN_MACHINE = 0.01, 0.04
OWN_DIRECT = np.array([0.08, 0.03, 0, 0, 0.04, 0.06, 0, 0])
SPOT_SPREAD = 0.08
MOST_ELEMENTS = 700
SENSORS_TO_COMPARE, SENSORS_TO_LEARN = 50, 330
PLACES_TO_LEARN, PLACES_TO_PREDICT = 3, 16
DRAWS = 48


@dataclass(frozen=True)
class Linearised:
    """Gaussian models of one fault's depths, at some places. Arrays are by (size of error,) place and sensor."""

    sensitivity: Sensitivity
    evidence: Evidence
    belief: Belief
    built_in: Array  # of the shared causes, what the impedance matrix already holds

    @cached_property
    def jacobian(self) -> Array:
        return self.sensitivity.jacobian(self.evidence.bus, self.evidence.age)

    @cached_property
    def shared(self) -> Array:
        """Which causes are parameters of the case."""
        first_angle = self.sensitivity.machines.stop * 2 - self.sensitivity.machines.start
        return np.concatenate(
            [np.arange(first_angle), self.jacobian.shape[-1] - len(DIRECT) + np.arange(SHARED_DIRECT)]
        )

    @cached_property
    def own_spread(self) -> Array:
        machines = self.sensitivity.machines
        counts = [machines.start, *[machines.stop - machines.start] * 3]
        return np.concatenate([np.repeat([OWN_BRANCH, OWN_MACHINE, 0.02, OWN_MACHINE], counts), OWN_DIRECT]).astype(
            "f4"
        )

    @cached_property
    def free_spread(self) -> Array:
        spread = np.zeros(self.jacobian.shape[-1], "f4")
        spread[-2:] = REACTANCE_SPREAD, SPOT_SPREAD
        return spread

    @cached_property
    def prior_mean(self) -> Array:
        """(places, causes), from the point of linearisation."""
        mean = np.zeros((len(self.jacobian), self.jacobian.shape[-1]))
        mean[:, self.shared] = self.belief.mean - self.built_in
        mean[:, -2] = np.log(TYPICAL_REACTANCE / self.sensitivity.reactance)
        return mean

    @cached_property
    def residual(self) -> Array:
        expected = self.sensitivity.depth[:, self.evidence.bus] + (self.jacobian @ self.prior_mean[..., None])[..., 0]
        return self.evidence.depth - expected

    @cached_property
    def noise(self) -> Array:
        """(sizes, places, sensors): variance that no cause explains."""
        unexplained = (0.003 * self.sensitivity.depth[:, self.evidence.bus]) ** 2 + 1e-6 * np.mean(
            self.evidence.depth**2
        )
        return self.evidence.variance + ERROR_SIZES[:, None, None] ** 2 * unexplained

    @cached_property
    def _on_shared(self) -> Array:
        flat = self.jacobian.reshape(-1, self.jacobian.shape[-1])[:, self.shared] @ self.belief.root
        return flat.reshape(*self.jacobian.shape[:2], -1)

    @cached_property
    def _parts(self) -> tuple[Array, Array, Array]:
        factors = (self._on_shared, self.jacobian * self.own_spread, (self.jacobian * self.free_spread)[..., -2:])
        shared, own, free = (f @ f.swapaxes(1, 2) for f in (factor.astype(float) for factor in factors))
        return shared, own, free

    def covariance(self, size: Array, given_case: bool = False) -> Array:
        """(places, sensors, sensors), with each place's index into `ERROR_SIZES`."""
        shared, own, free = self._parts
        covariance = free + ERROR_SIZES[size, None, None] ** 2 * own + (0 if given_case else shared)
        sensors = np.arange(covariance.shape[1])
        covariance[:, sensors, sensors] += self.noise[size, np.arange(len(size))]
        return covariance

    def log_likelihood(self) -> Array:
        """(sizes, places)."""
        rows = []
        for size in range(len(ERROR_SIZES)):
            covariance = self.covariance(np.full(len(self.jacobian), size))
            dual = np.linalg.solve(covariance, self.residual[..., None])[..., 0]
            moved = self.prior_mean[:, -2] + REACTANCE_SPREAD**2 * (dual * self.jacobian[..., -2]).sum(axis=1)
            # A fit that needs the reactance far from where it was linearised is not to be believed.
            strain = 4 * np.maximum(np.abs(moved) - 1, 0) ** 2
            rows.append(-0.5 * ((dual * self.residual).sum(axis=1) + np.linalg.slogdet(covariance)[1] + strain))
        return np.array(rows)

    def causes(self, size: Array, draws: int) -> Array:
        """(places, 1 + draws, causes): the posterior mean, then draws of the error about it."""
        rng, (places, sensors, count) = np.random.default_rng(0), self.jacobian.shape
        variance = (ERROR_SIZES[size, None] * self.own_spread) ** 2 + self.free_spread**2
        prior = np.sqrt(variance)[:, None] * rng.standard_normal((places, 1 + draws, count))
        prior[..., self.shared] += rng.standard_normal((places, 1 + draws, len(self.shared))) @ self.belief.root.T
        noise = np.sqrt(self.noise[size, np.arange(places), None]) * rng.standard_normal((places, 1 + draws, sensors))
        missed = -(prior @ self.jacobian.swapaxes(1, 2) + noise)
        prior[:, 0], missed[:, 0] = self.prior_mean, self.residual
        dual = np.linalg.solve(self.covariance(size), missed.swapaxes(1, 2)).swapaxes(1, 2)
        causes = prior + (dual @ self.jacobian) * variance[:, None]
        causes[..., self.shared] += dual @ self._on_shared @ self.belief.root.T
        return causes

    def at(self, chosen: Array, evidence: Evidence) -> "Linearised":
        old = self.sensitivity
        faults = Faults(old.faults.impedance, old.faults.places[chosen])
        return replace(self, sensitivity=Sensitivity(faults, old.reactance[chosen], old.elements), evidence=evidence)


@dataclass(frozen=True)
class Location:
    evidence: Evidence
    model: Linearised
    joint: Array  # (sizes, places), probabilities
    columns: Array

    @cached_property
    def probability(self) -> Array:
        return self.joint.sum(axis=0)

    @property
    def fits(self) -> bool:
        """Whether the fault's own error is of a size that a true case explains."""
        return bool(self.joint[-1].sum() < 0.5)

    def likeliest(self, most: int, least: float) -> tuple[Linearised, Array, Array]:
        """The model on more sensors at the likeliest places, their weights, and the size of error at each."""
        chosen = np.argsort(-self.probability)[:most]
        chosen = chosen[self.probability[chosen] >= least * self.probability.max()]
        weights = self.probability[chosen] / self.probability[chosen].sum()
        size = np.rint(np.arange(len(ERROR_SIZES)) @ self.joint[:, chosen] / self.probability[chosen]).astype(int)
        return self.model.at(chosen, self.evidence.deepest(SENSORS_TO_LEARN)), weights, size

    def constraint(self, spread: Array) -> Constraint:
        """What the fault says about the case, cut to the directions in which it beats the prior's `spread`."""
        model, weights, size = self.likeliest(PLACES_TO_LEARN, 0.1)
        jacobian = model.jacobian[..., model.shared]
        targets = model.residual + jacobian @ model.belief.mean
        roots = np.linalg.cholesky(model.covariance(size, given_case=True))
        both = np.concatenate([jacobian, targets[..., None]], axis=-1) * np.sqrt(weights)[:, None, None]
        both = np.vstack(
            [solve_triangular(r, b, lower=True, check_finite=False) for r, b in zip(roots, both, strict=True)]
        )
        scaled = both[:, :-1] * spread[self.columns]
        information, directions = np.linalg.eigh(scaled @ scaled.T)
        both = directions[:, information > 0.05].T @ both
        return Constraint(self.columns, both[:, :-1], both[:, -1])


def locate(
    impedance: Impedance,
    places: Places,
    evidence: Evidence,
    corrections: Corrections,
    others: list[Constraint],
    size_prior: Array,
) -> Location:
    compared = evidence.deepest(SENSORS_TO_COMPARE)
    chosen, reactance = screen(impedance, places, compared)
    faults = Faults(impedance, places[chosen])
    elements = influential_elements(faults, reactance, MOST_ELEMENTS)
    columns = corrections.columns(elements)
    belief = corrections.belief(columns, others)
    model = Linearised(Sensitivity(faults, reactance, elements), compared, belief, corrections.built_in[columns])
    score = model.log_likelihood() + evidence.log_prior[chosen] + np.log(size_prior)[:, None]
    score += aftermath.log_likelihood(
        model.sensitivity.depth[:, evidence.machine_bus], evidence.swing, evidence.swing_noise
    )
    total = float(np.logaddexp.reduce(score.ravel()))
    return Location(evidence, model, np.exp(score - total), columns)
