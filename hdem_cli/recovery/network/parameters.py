"""What all the faults share: corrections to the case, their prior, and each fault's evidence on them.

The parameters, in order: each element's log admittance; each machine's weakening; and the shared `DIRECT` causes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from hdem_cli.grid.impedance import Elements
from hdem_cli.measurements.types import Array

BRANCH_SPREAD, MACHINE_SPREAD, WEAKENING_SPREAD = 0.1, 0.2, 0.1
SHARED_SPREADS = np.array([0.2, 0.14, 0.7, 0.5])
FREEDOM = 3.0  # of the Student's t prior on branches
STEP_LIMITS = (-1.4, 0.7)  # on a log admittance, at each pass
LIMITS = (-3.5, 1.5)


@dataclass(frozen=True)
class Constraint:
    """One fault's evidence: rows @ parameters[columns] = targets, with unit noise."""

    columns: Array
    rows: Array
    targets: Array


@dataclass(frozen=True)
class Belief:
    """A Gaussian over some parameters; its covariance is root @ root.T."""

    mean: Array
    root: Array


@dataclass(frozen=True)
class Corrections:
    elements: Elements
    mean: Array
    variance: Array
    built_in: Array  # the part of `mean` that the impedance matrix holds
    tail: Array  # a factor on each branch's spread, so that a few can be far wrong, or out
    branch_spread: float = BRANCH_SPREAD
    machine_spread: float = MACHINE_SPREAD

    @classmethod
    def none(cls, elements: Elements) -> "Corrections":
        zeros = np.zeros(len(elements.admittance) + len(elements.machine_buses) + len(SHARED_SPREADS))
        prior = cls(elements, zeros, zeros, zeros, np.ones(elements.branches))
        return replace(prior, variance=prior.spread**2)

    @property
    def spread(self) -> Array:
        machines = len(self.elements.machine_buses)
        of_machines = np.repeat([self.machine_spread, WEAKENING_SPREAD], machines)
        return np.concatenate([self.branch_spread * self.tail, of_machines, SHARED_SPREADS])

    @property
    def scale(self) -> Array:
        """The factor on each element's admittance."""
        logs = self.built_in[: len(self.elements.admittance)].copy()
        logs[self.elements.branches :] += self.built_in[-len(SHARED_SPREADS)]
        return np.exp(logs)

    def columns(self, chosen: Array) -> Array:
        """The parameters that bear on a fault whose `chosen` elements matter."""
        machines = chosen[chosen >= self.elements.branches] + len(self.elements.machine_buses)
        return np.concatenate([chosen, machines, np.arange(-len(SHARED_SPREADS), 0) + len(self.mean)])

    def belief(self, columns: Array, constraints: Sequence[Constraint]) -> Belief:
        """The posterior of some parameters under `constraints`, with all others held at their mean."""
        spread = self.spread[columns]
        rows, targets = _stacked(constraints, columns, self.mean)
        rows *= spread
        lower = cholesky(rows.T @ rows + np.eye(len(columns)), lower=True, check_finite=False)
        mean = cho_solve((lower, True), rows.T @ targets, check_finite=False)
        inverse = lapack.strtri(lower.astype("f4"), lower=True)[0]
        return Belief(spread * mean, inverse.T * spread[:, None].astype("f4"))

    def refitted(self, constraints: Sequence[Constraint]) -> "Corrections":
        """The posterior under all the evidence, with the prior's spreads by MacKay's updates, and a damped step."""
        columns = np.unique(np.concatenate([constraint.columns for constraint in constraints]))
        rows, targets = _stacked(constraints, columns, self.mean)
        if len(rows) > len(columns) + 1:
            packed = np.asarray(np.linalg.qr(np.column_stack([rows, targets]), mode="r"))
            rows, targets = packed[:, :-1], packed[:, -1]
        branches, elements = self.elements.branches, len(self.elements.admittance)
        fitted = self
        for _ in range(3):
            prior = fitted.spread**2
            scaled = rows * fitted.spread[columns]
            lower = cholesky(scaled @ scaled.T + np.eye(len(rows)), lower=True, check_finite=False)
            solved = solve_triangular(lower, np.column_stack([scaled, targets]), lower=True, check_finite=False)
            mean, learnt = np.zeros((2, len(prior)))
            mean[columns] = fitted.spread[columns] * (solved[:, -1] @ solved[:, :-1])
            learnt[columns] = (solved[:, :-1] ** 2).sum(axis=0)
            variance = prior * (1 - learnt).clip(1e-9)
            spread = _spread(mean[:branches] / fitted.tail, learnt[:branches], BRANCH_SPREAD, weight=0.3)
            fitted = replace(
                fitted,
                mean=mean,
                variance=variance,
                tail=np.sqrt((FREEDOM + (mean**2 + variance)[:branches] / spread**2) / (FREEDOM + 1)).clip(
                    max=2 / spread
                ),
                branch_spread=spread,
                machine_spread=_spread(mean[branches:elements], learnt[branches:elements], MACHINE_SPREAD, weight=1),
            )
        held = np.zeros(len(self.mean), bool)
        held[:elements] = held[-len(SHARED_SPREADS)] = True
        step = np.clip(fitted.mean - self.built_in, *STEP_LIMITS)
        return replace(fitted, built_in=np.clip(self.built_in + step, *LIMITS) * held)


def _spread(mean: Array, learnt: Array, usual: float, weight: float) -> float:
    return float(np.clip(np.sqrt((mean @ mean + weight * usual**2) / (learnt.sum() + weight)), usual / 10, 3 * usual))


def _stacked(constraints: Sequence[Constraint], columns: Array, held: Array) -> tuple[Array, Array]:
    """All the rows on `columns`; the other parameters' effect at `held` is taken off the targets."""
    position = np.full(len(held), -1)
    position[columns] = np.arange(len(columns))
    targets = np.concatenate([np.zeros(0), *(constraint.targets for constraint in constraints)])
    rows, start = np.zeros((len(targets), len(columns))), 0
    for constraint in constraints:
        own, inside = slice(start, start + len(constraint.rows)), position[constraint.columns] >= 0
        rows[own, position[constraint.columns[inside]]] = constraint.rows[:, inside]
        targets[own] -= constraint.rows @ (held[constraint.columns] * ~inside)
        start = own.stop
    return rows, targets
