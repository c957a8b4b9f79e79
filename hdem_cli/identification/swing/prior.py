"""Like parameters resemble each other, by as much as the data shows.

Each group (the generators' inertias, the power noises, ...) scatters about a level of its own, and the susceptances
about a broken line against the case's. Level, line and scatter are all learnt, so noise is taken as even only where
the data finds it so. The tails are Student's, which lets one bus differ from the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hdem_cli.identification.swing.layout import Layout
from hdem_cli.measurements.types import Array

_FIRST_SPREAD = 0.3  # all spreads are of natural logs
_LEAST_SPREAD = 0.1
_LEAST_NOISE_SPREAD = 0.02
_ANCHOR_SPREAD = 10.0  # about the start: it fixes the common scale, which no data can
_TAIL = 4.0  # Student's degrees of freedom
_LINES_PER_KNOT = 12
_MOST_KNOTS = 7


@dataclass(frozen=True)
class _Group:
    members: Array  # index into the unknowns
    features: Array  # (members, terms)
    least: float
    variances: Array  # (members,)
    spread: float = _FIRST_SPREAD

    @cached_property
    def off_trend(self) -> Array:
        """Takes the members to their distances from the weighted trend."""
        scale = 1 / np.sqrt(self.variances)
        return np.eye(len(scale)) - self.features @ np.linalg.pinv(self.features * scale[:, None]) * scale

    def learn(self, values: Array, covariance: Array) -> "_Group":
        """MacKay's fixed point for the spread, in which a member counts as far as the data has fixed it."""
        squares = (self.off_trend @ values) ** 2
        doubt = np.sum(self.off_trend @ covariance * self.off_trend, axis=1)
        known = max(np.trace(self.off_trend) - np.sum(doubt / self.variances), 0)
        scatter = np.sum(squares * self.spread**2 / self.variances)
        variance = max((scatter + 0.1 * _FIRST_SPREAD**2) / (known + 0.1), self.least**2)
        variances = (_TAIL * variance + squares + doubt) / (_TAIL + 1)
        return replace(self, spread=float(np.sqrt(variance)), variances=variances)


@dataclass(frozen=True)
class Prior:
    groups: tuple[_Group, ...]
    compared: sparse.csr_array  # takes the unknowns to what is compared: damping over inertia, and the rest as they are
    anchor: Array

    @classmethod
    def about(cls, layout: Layout, anchor: Array) -> "Prior":
        """An `anchor` that ends before the sensors' noises leaves them out."""
        index, is_generator = np.arange(layout.size), layout.graph.is_generator
        inertia, damping, sensors = index[layout.inertia], index[layout.damping], index[layout.sensor_noise]
        alike = [(inertia[side], _LEAST_SPREAD) for side in (is_generator, ~is_generator)]
        alike += [(damping, _LEAST_SPREAD), (index[layout.power_noise], _LEAST_NOISE_SPREAD)]
        if len(anchor) == layout.size:
            alike += [(sensors[side], _LEAST_SPREAD) for side in (layout.is_angle, ~layout.is_angle)]
        described = [(members, np.ones((len(members), 1)), least) for members, least in alike if len(members)]
        described.append((index[layout.susceptance], _broken_line(layout.graph.case_susceptance), _LEAST_SPREAD))
        groups = tuple(_Group(*group, np.full(len(group[0]), _FIRST_SPREAD**2)) for group in described)
        over_inertia = sparse.csr_array((np.ones(len(inertia)), (damping, inertia)), shape=(len(anchor),) * 2)
        return cls(groups, sparse.eye_array(len(anchor), format="csr") - over_inertia, anchor)

    @cached_property
    def precision(self) -> Array:
        precision = np.zeros(self.compared.shape)
        for group in self.groups:
            precision[np.ix_(group.members, group.members)] = group.off_trend / group.variances[:, None]
        return self.compared.T @ (self.compared.T @ precision).T + np.eye(len(precision)) / _ANCHOR_SPREAD**2

    def evaluate(self, unknowns: Array) -> tuple[float, Array]:
        """Minus the log density, and its gradient."""
        pull = self.anchor / _ANCHOR_SPREAD**2
        gradient = self.precision @ unknowns - pull
        return float(unknowns @ (gradient - pull) / 2), gradient

    def learn(self, unknowns: Array, covariance: Array) -> "Prior":
        values, covariance = self.compared @ unknowns, self.compared @ (self.compared @ covariance).T
        return replace(
            self,
            groups=tuple(
                group.learn(values[group.members], covariance[np.ix_(group.members, group.members)])
                for group in self.groups
            ),
        )

    def off_trend(self, unknowns: Array) -> Array:
        """How far each is from what is usual in its group."""
        values, distances = self.compared @ unknowns[: len(self.anchor)], np.zeros(len(unknowns))
        for group in self.groups:
            distances[group.members] = group.off_trend @ values[group.members]
        return distances

    def standard_scores(self, unknowns: Array) -> Array:
        scores = self.off_trend(unknowns)
        for group in self.groups:
            scores[group.members] /= group.spread
        return scores

    def surprise(self, unknowns: Array) -> float:
        """Minus the log of Student's density, of which `evaluate` is a quadratic bound."""
        return float((_TAIL + 1) / 2 * np.log1p(self.standard_scores(unknowns) ** 2 / _TAIL).sum())

    def widened(self, part: slice, spread: float) -> "Prior":
        """With the groups inside `part` of the unknowns at a given spread."""
        return replace(
            self,
            groups=tuple(
                replace(group, variances=np.full(len(group.members), spread**2), spread=spread)
                if part.start <= group.members[0] < part.stop
                else group
                for group in self.groups
            ),
        )


def _broken_line(case_susceptance: Array) -> Array:
    """Features whose sums are the piecewise linear functions of the log of the case's susceptances."""
    logs = np.log(case_susceptance)
    knots = np.unique(np.quantile(logs, np.linspace(0, 1, np.clip(len(logs) // _LINES_PER_KNOT + 1, 2, _MOST_KNOTS))))
    return np.column_stack([np.interp(logs, knots, height) for height in np.eye(len(knots))])
