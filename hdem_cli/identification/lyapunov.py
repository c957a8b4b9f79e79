"""A baseline from the stationary covariance S: solve A S + S A' + I = 0 for a symmetric A, which gives -inv(S) / 2.

Each channel is scaled so that its increments have unit variance. A + W inv(S) solves the equation too for any
antisymmetric W, so the direction of an edge is lost, and two opposite edges cancel.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from hdem_cli.identification.common.assembly import assemble, edges_of, require_steps
from hdem_cli.identification.common.regression import feature_cost
from hdem_cli.identification.common.sampling import Sampling
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Series


@dataclass(frozen=True)
class Lyapunov(Sampling):
    def fit(self, series: Series, structure: Structure) -> Model:
        sampled = self.sampled(series, structure)
        sample = sampled.sample
        require_steps(sampled, 2 * sample.size + 10)
        regression = sampled.regression()
        precision = np.linalg.inv(regression.gram)
        generator = -np.diag(regression.residual(np.eye(sample.size)))[:, None] * precision / 2
        partial = precision**2 / np.outer(np.diag(precision), np.diag(precision))
        is_clear = regression.count * partial > feature_cost(regression.count, sample.size)
        transition = expm(generator)
        return assemble(
            sampled,
            transition,
            regression.gram - transition @ regression.gram @ transition.T,
            edges=edges_of(generator * is_clear, sample.names, sample.scale),
            notes=("The covariance fixes only the symmetric part of the dynamics: the rest was taken as zero.",),
        )
