"""A baseline that ignores time: minimise tr(S P) - log det P + lambda |P|_1 on frames far apart.

The support of P is not that of A: it joins nodes that share a parent, and can miss an edge.
"""

import math
from dataclasses import dataclass

import numpy as np

from hdem_cli.identification.common.assembly import assemble
from hdem_cli.identification.common.sample import FEWEST_WINDOWS, Sample
from hdem_cli.identification.common.sampling import Sampled, Sampling
from hdem_cli.identification.common.splitting import graphical_lasso
from hdem_cli.identification.interface import Edges, Model, Structure
from hdem_cli.measurements.types import Series
from hdem_cli.settings import require_number


@dataclass(frozen=True)
class StaticGlasso(Sampling):
    penalty: float  # lambda over sqrt(2 log N / T)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("estimator.penalty", self.penalty, 0, strict=True)

    def fit(self, series: Series, structure: Structure) -> Model:
        sampled = self.sampled(series, structure)
        sample = sampled.sample
        if self.step is None:
            sampled = Sampled(sample, _independent_stride(sample, sampled.block), sampled.block)
        covariance, count = sampled.covariance(1)
        units = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        penalty = self.penalty * math.sqrt(2 * math.log(sample.size + 1) / count)
        solution = graphical_lasso(covariance / units, penalty, None)
        precision = solution.sparse
        source, target = np.nonzero(np.triu(precision, 1))
        partial = -precision[source, target] / np.sqrt(precision[source, source] * precision[target, target])
        names = sample.names
        return assemble(
            sampled,
            np.zeros_like(precision),
            np.linalg.inv(precision) * units,
            edges=Edges(tuple(names[node] for node in source), tuple(names[node] for node in target), partial, False),
            converged=solution.converged,
            chosen={"penalty": penalty},
            notes=("The model is static: its edges are partial correlations, and it has no modes.",),
        )


def _independent_stride(sample: Sample, block: int) -> int:
    """The first stride over which a typical column has lost its memory, or the longest that the series allows."""
    stride = 1
    while Sampled(sample, 2 * stride, block).steps(2) >= FEWEST_WINDOWS:
        regression = Sampled(sample, stride, block).regression()
        if np.median(np.abs(np.diag(regression.cross)) / np.diag(regression.gram)) < 0.2:
            break
        stride *= 2
    return stride
