"""How close a model is to the truth of a VAR test bed."""

from collections.abc import Set

import numpy as np
from scipy.optimize import linear_sum_assignment

from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.identification.interface import Edges, Model
from hdem_cli.measurements.types import Array


def f1_score(found: Set[object], true: Set[object]) -> float:
    return 2 * len(found & true) / (len(found) + len(true)) if found or true else 1.0


def links(edges: Edges) -> set[tuple[str, str]]:
    """The (source, target) pairs; an undirected edge stands for both."""
    pairs = set(zip(edges.source, edges.target, strict=True))
    return pairs if edges.directed else pairs | {(target, source) for source, target in pairs}


def score_var(bed: VarBed, model: Model) -> dict[str, float]:
    """The F1 of the edges and the relative error of the transition, in percent, among the nodes that the model has."""
    names = [name for name in bed.names if name in model.states]
    theirs, ours = [bed.names.index(name) for name in names], [model.states.index(name) for name in names]
    truth, fitted = bed.truth[np.ix_(theirs, theirs)], model.transition[np.ix_(ours, ours)]
    true_links = {(names[source], names[target]) for target, source in np.argwhere(truth) if source != target}
    fitted = _with_best_signs(fitted - model.arrays.get("low_rank", 0), truth, np.flatnonzero(~model.observed[ours]))
    scores = {
        "edge_f1": f1_score(links(model.edges), true_links),
        "transition_error": float(100 * np.linalg.norm(fitted - truth) / np.linalg.norm(truth)),
    }
    if bed.hubs and model.hidden_edges is not None:
        scores["hub_f1"] = _hub_f1(bed, model.hidden_edges)
    return scores


def _with_best_signs(fitted: Array, truth: Array, hidden: Array) -> Array:
    """A hidden node's sign is arbitrary, so each takes the one that agrees best with the truth."""
    agreement = fitted * truth + (fitted * truth).T
    np.fill_diagonal(agreement, 0)
    signs = np.ones(len(truth))
    signs[hidden] = 0
    for _ in range(len(hidden)):  # outwards from the observed nodes, clearest first
        node = max(np.flatnonzero(signs == 0), key=lambda node: abs(agreement[node] @ signs))
        signs[node] = 1 if agreement[node] @ signs >= 0 else -1
    return fitted * np.outer(signs, signs)


def _hub_f1(bed: VarBed, edges: Edges) -> float:
    """The mean F1 of each hub's neighbours, against the inferred node matched to it. One with no match scores 0."""
    found = [{target for source, target in links(edges) if source == node} for node in set(edges.source)]
    true = [{bed.names[node] for node in bed.observed if column[node]} for column in bed.truth.T[bed.nodes :]]
    scores = np.array([[f1_score(one, other) for one in found] for other in true])
    return float(scores[linear_sum_assignment(scores, maximize=True)].sum() / max(scores.shape))
