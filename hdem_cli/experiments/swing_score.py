"""A model's swing parameters and injections, against those of the test bed."""

import numpy as np

from hdem_cli.experiments.swing_bed import Recording, SwingBed
from hdem_cli.identification.interface import Injections, Model
from hdem_cli.measurements.types import Array


def score_swing(bed: SwingBed, recording: Recording, model: Model) -> dict[str, float]:
    """Relative l2 errors in percent, over every parameter whether determined or not, and the intervals' coverage.

    Ratios are first multiplied by the true total inertia.
    """
    parameters, truth = model.parameters, bed.truth
    if parameters is None:
        return {}
    scale = truth.inertia.sum() if parameters.are_ratios else 1.0
    true_values = {
        (kind, name): value
        for kind, names in (
            ("inertia", bed.graph.buses),
            ("damping", bed.graph.buses),
            ("susceptance", bed.graph.lines),
        )
        for name, value in zip(names, getattr(truth, kind), strict=True)
    }
    true = np.array([true_values[row] for row in zip(parameters.kind, parameters.name, strict=True)]) / scale
    kinds = np.array(parameters.kind)
    scores = {
        f"{kind}_error": _percent(parameters.value[kinds == kind], true[kinds == kind])
        for kind in dict.fromkeys(parameters.kind)
    }
    scores["coverage"] = float(np.mean((parameters.lower <= true) & (true <= parameters.upper)))
    scores["determined"] = float(np.mean(parameters.determined))
    if model.injections is not None and bed.drift > 0:
        scores["injection_error"] = _percent(
            scale * model.injections.value, _true_injections(bed, recording, model.injections)
        )
    return scores


def _true_injections(bed: SwingBed, recording: Recording, estimated: Injections) -> Array:
    """At the buses named. Each carries its share of the injections at the others, as in a Kron reduction."""
    named = np.array([bed.graph.buses.index(name) for name in estimated.names])
    others = np.setdiff1d(np.arange(bed.graph.size), named)
    laplacian = bed.truth.laplacian.toarray()
    shares = -np.linalg.solve(laplacian[np.ix_(others, others)], laplacian[np.ix_(others, named)])
    frames = np.minimum(np.searchsorted(recording.series.time, estimated.time), len(recording.injections) - 1)
    true = recording.injections[frames]
    return true[:, named] + true[:, others] @ shares


def _percent(estimate: Array, true: Array) -> float:
    return float(100 * np.linalg.norm(estimate - true) / np.linalg.norm(true))
