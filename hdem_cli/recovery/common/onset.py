"""When a quiet stretch ends, for a disturbance too mild or too local to show as an edge."""

import numpy as np

from hdem_cli.measurements.types import Array

STEP_VARIANCES = np.array([0.3, 3, 30, 1e3])  # in units of the noise
SHARES_AFFECTED = np.array([0.01, 0.1, 0.7])
DECISIVE = 25.0  # log Bayes factor
SHORTEST_QUIET = 4


def find_onset(pmu: Array, scans: Array, scan_frames: Array, first_edge: int) -> Array | None:
    """For each frame, the probability that the first change has begun; None if none comes before `first_edge`.

    Both streams are in units of their noise. What precedes a change is searched again, until it is still.
    """
    begun = None
    while (earlier := _first_change(pmu, scans, scan_frames, first_edge)) is not None:
        begun, first_edge = earlier, min(int((earlier < 0.01).sum()), first_edge - 1)
    return begun


def _first_change(pmu: Array, scans: Array, scan_frames: Array, first_edge: int) -> Array | None:
    """The stretch searched grows until the evidence is decisive, so that a large late change hides no early one."""
    end = 0
    while end < first_edge:
        end = min(max(32, round(1.3 * end)), first_edge)
        if end < 2 * SHORTEST_QUIET:
            return None
        evidence = _step_evidence(pmu[:end])
        if (count := int((scan_frames < end).sum())) > 1:
            between = np.searchsorted(scan_frames[:count], np.arange(1, end))
            evidence = evidence + np.pad(_step_evidence(scans[:count]), 1)[between]
        total = np.logaddexp.reduce(evidence)
        if total - np.log(end) > DECISIVE:
            return np.concatenate([[0], np.exp(evidence - total).cumsum(), np.ones(len(pmu) - end)])
    return None


def _step_evidence(values: Array) -> Array:
    """For each split of the rows, the log Bayes factor of "some columns stepped, by any size" against "none did"."""
    before = np.arange(1, len(values))[:, None]
    information = (before * (len(values) - before) / len(values)).astype(np.float32)
    squared = ((values - values.mean(axis=0)).cumsum(axis=0)[:-1] ** 2 / information).astype(np.float32)
    ratios = STEP_VARIANCES[:, None, None].astype(np.float32) * information
    # Each factor is taken over exp(squared / 2), which would overflow.
    stepped = (np.exp(-0.5 * np.minimum(squared / (1 + ratios), 60)) / np.sqrt(1 + ratios)).mean(axis=0)
    still = np.exp(-0.5 * np.minimum(squared, 150))
    each = [np.log((1 - share) * still + share * stepped).sum(axis=1) for share in SHARES_AFFECTED.tolist()]
    return np.logaddexp.reduce(each, dtype=float) - np.log(len(each)) + squared.sum(axis=1, dtype=float) / 2
