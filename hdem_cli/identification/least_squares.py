"""Least squares: minimise sum |x[t+1] - A x[t]|^2, over every A or over those that fit a known graph."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from hdem_cli.identification.common.assembly import assemble, edges_of, require_steps
from hdem_cli.identification.common.observed import FullyObserved
from hdem_cli.identification.common.order import MOST_ORDER, choose_order
from hdem_cli.identification.common.regression import Regression, feature_cost
from hdem_cli.identification.common.sampling import Sampled
from hdem_cli.identification.common.selection import forward_backward
from hdem_cli.identification.common.swing_rows import SwingRows, is_whole_grid
from hdem_cli.identification.interface import Edges, Graph, Model, Structure
from hdem_cli.measurements.types import Series
from hdem_cli.settings import require, require_whole


@dataclass(frozen=True)
class LeastSquares(FullyObserved):
    order: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order is not None:
            require_whole("estimator.order", self.order, 1, MOST_ORDER)

    def fit(self, series: Series, structure: Structure) -> Model:
        sampled = self.sampled(series, structure)
        is_grid = is_whole_grid(structure, len(series.channels))
        if is_grid or structure.graph is not None:
            require("estimator.order", self.order, self.order in (None, 1), "1 where there is a graph or a grid")
        if structure.graph is not None:
            return self._on_graph(sampled, structure.graph)
        features = sampled.sample.size * (self.order or 1)
        require_steps(sampled, features + min(2 * features + 20, 300), (self.order or 1) + 1)
        fit = self.first_order(sampled)
        is_first_order = self.order == 1 or not fit.misses_states
        if is_grid and structure.bus_channels is not None and (is_first_order or structure.network is not None):
            rows = SwingRows.of(fit, structure.bus_channels)
            if structure.network is None:
                return rows.model(rows.select(forward_backward))
            lines, branches = np.eye(structure.network.size, dtype=bool), structure.network.branches
            lines[branches.source, branches.target] = True
            return rows.model(lines | lines.T)
        order = self.order or (1 if is_first_order else choose_order(sampled))
        if order > 1:
            return _higher_order(sampled, order)
        edges, notes = _significant_edges(sampled, fit.regression), []
        if fit.regression.count < 10 * features:
            notes.append("With under ten steps for each channel, a dense model is noisy; estimator=l0 needs far fewer.")
        return fit.model(fit.regression.dense, tuple(notes), edges=edges, chosen={"order": 1})

    def _on_graph(self, sampled: Sampled, graph: Graph) -> Model:
        """A hidden parent acts through every channel that it correlates with, so its children's rows are left free."""
        names, size = sampled.sample.names, sampled.sample.size
        allowed = graph.among(names + tuple(node for node in graph.nodes if node not in names))[:size]
        has_hidden_parent = np.any(allowed[:, size:], axis=1)
        support = allowed[:, :size] | has_hidden_parent[:, None]
        require_steps(sampled, 3 * int(support.sum(axis=1).max()))
        fit, notes = self.first_order(sampled), []
        transition = fit.regression.on_support(support)
        if has_hidden_parent.any():
            notes.append(
                f"Hidden nodes bias the weights into {has_hidden_parent.sum()} channels; estimator=em models them."
            )
        return fit.model(
            transition, tuple(notes), edges=edges_of(transition * allowed[:, :size], names, sampled.sample.scale)
        )


def _significant_edges(sampled: Sampled, regression: Regression) -> Edges:
    """The couplings that stand out from their standard errors, each at its clearest lag."""
    sample, size = sampled.sample, sampled.sample.size
    variances = np.outer(regression.noise**2, np.diag(np.linalg.inv(regression.gram))) / regression.count
    scores = (regression.dense**2 / variances).reshape(size, -1, size)
    weights = np.take_along_axis(regression.dense.reshape(scores.shape), scores.argmax(axis=1)[:, None], axis=1)[:, 0]
    is_clear = scores.max(axis=1) > feature_cost(regression.count, len(regression.gram))
    return edges_of(weights * is_clear, sample.names, sample.scale)


def _higher_order(sampled: Sampled, order: int) -> Model:
    """The companion form: the earlier frames are states too."""
    sample, regression = sampled.sample, sampled.regression(order)
    earlier = sample.size * (order - 1)
    return assemble(
        sampled,
        np.vstack([regression.dense, np.eye(earlier, earlier + sample.size)]),
        block_diag(regression.residual(regression.dense), np.zeros((earlier, earlier))),
        more_states={
            f"{name} [t-{lag}]": scale
            for lag in range(1, order)
            for name, scale in zip(sample.names, sample.scale, strict=True)
        },
        edges=_significant_edges(sampled, regression),
        chosen={"order": order},
    )
