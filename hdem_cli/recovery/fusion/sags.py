"""A fault's depth at each bus, with no network.

A regression extrapolates wildly from the few scans that fall inside faults. But in relative terms a bus sags about
as a weighted mean of the PMUs, with weights that are positive and sum to about one. Three things correct that mean:
a deep sag at one PMU is local, so the mean is geometric; a bus that loading moves more is farther from the
machines, so it sags more; and a bus that swings more than its PMUs after the fault was nearer to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.levels import Levels
from hdem_cli.recovery.common.sag import Sag, Sighting, sight
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.common.window import Window
from hdem_cli.recovery.fusion.regression import GROWTH, Rows

WEIGHT_SPREAD = 0.15  # prior standard deviation of each weight, and of their sum
FAULT_ERROR = 0.2  # of the PMUs' depth, for a scan inside a fault
AFTERMATH_SCANS = 8
MOST_SHARES = 25
FAINT = 0.2  # of the PMUs' usual motion between faults
# Of the terms in `Terms`, from scripts/tune_fusion.py. DOUBTS are then widened until deep sags are covered too.
CORRECTIONS = np.array([-0.04, 1.73, 0.25, 0.13, 0.43, 5.1])
DOUBTS = np.array([0.5, 0.2, 22.0])


@dataclass(frozen=True)
class Terms:
    """One fault's depth at each bus is mean + corrections @ CORRECTIONS, with variance doubts**2 @ DOUBTS**2."""

    sighting: Sighting
    shares: Array  # (pmus, buses)
    mean: Array
    corrections: Array
    doubts: Array


def fault_terms(streams: Streams, rows: Rows, levels: Levels) -> Iterator[Terms]:
    faults = streams.pmu.edges.faults
    if not faults:
        return
    sightings = [sight(fault, streams, streams.window_of(fault), levels) for fault in faults]
    shares = _fit_shares(rows, sightings)
    for sighting in sightings:
        window = streams.window_of(sighting.fault)
        yield _terms(sighting, window, shares, levels.loading, streams.scan_noise.deviation)


def _fit_shares(rows: Rows, sightings: Sequence[Sighting]) -> Array:
    """(pmus, buses): each PMU's share in each bus, from the motion between faults and any scans inside them."""
    pmus, buses = rows.pmus, rows.value.shape[2]
    depths, seen = np.zeros((len(sightings), pmus)), np.zeros((len(sightings), buses))
    weight = np.zeros_like(seen)
    for row, sighting in enumerate(sightings):
        depths[row] = _pmu_depths(sighting, pmus)
        scanned = sighting.channel[sighting.pmus :] - pmus
        seen[row, scanned] = sighting.depth[sighting.pmus :] - depths[row].mean()
        weight[row, scanned] = 1 / (sighting.variance[sighting.pmus :] + FAULT_ERROR**2 * np.mean(depths[row] ** 2))
    # On clean data the faintest motions would count as much as large ones, which are more like a sag.
    floor = max(1.0, FAINT * np.sqrt(rows.motion.mean()))
    rows = replace(rows, noise=rows.noise * floor, motion=rows.motion / floor**2)
    prior = (np.eye(pmus) + 1) / WEIGHT_SPREAD**2
    shares = np.zeros((pmus, buses))
    for members in rows.clocks:
        normal = rows.normal_equations(members, 0.0, GROWTH, pmus)
        in_faults = depths.T * weight[:, members].mean(axis=1)
        gram = normal.gram + prior + in_faults @ depths
        moments = normal.moments + in_faults @ seen[:, members] + gram.mean(axis=1, keepdims=True)
        shares[:, members] = _non_negative(gram, moments)
    return shares


def _non_negative(gram: Array, moments: Array) -> Array:
    """Solve each column's normal equations under weights >= 0, on the PMUs that weigh most without that limit."""
    support = np.argsort(-np.linalg.solve(gram, moments), axis=0)[:MOST_SHARES]
    roots = np.linalg.cholesky(gram[support.T[:, :, None], support.T[:, None]])
    targets = np.linalg.solve(roots, np.take_along_axis(moments, support, axis=0).T[..., None])[..., 0]
    solved = [nnls(root.T, target, maxiter=1000)[0] for root, target in zip(roots, targets, strict=True)]
    weights = np.zeros_like(moments)
    np.put_along_axis(weights, support, np.transpose(solved), axis=0)
    return weights


def _terms(sighting: Sighting, window: Window, shares: Array, loading: Array, noise: Array) -> Terms:
    pmus = len(shares)
    depth = _pmu_depths(sighting, pmus).clip(max=0)
    total = shares.sum(axis=0).clip(0.1)
    mean = depth @ shares
    concave = -((np.sqrt(-depth) @ shares) ** 2) / total - mean
    weakness = np.clip(loading * np.sign(loading.sum()) / (np.abs(loading).mean() + 1e-300), -1, 3)
    weaker = weakness[pmus:] - weakness[:pmus] @ shares / total
    nearness = np.log(-mean / (np.sqrt(np.mean(depth**2)) + 1e-12) + 0.05)

    scans, cleared = window.scans, sighting.fault.frames.stop - window.frames.start
    after = scans.valid & (scans.frame >= cleared)
    after &= after.cumsum(axis=0) <= AFTERMATH_SCANS
    expected = scans.sample(window.deviation, shares)
    level, count = scans.holding(scans.value - expected).mean(~after)
    expected *= after
    energy = (expected**2).sum(axis=0)
    excess = ((scans.value - level - expected) * expected).sum(axis=0) * (count > 0)
    swing = np.clip(excess / (energy + 3 * noise**2 + 0.1 * energy.sum() / max(len(energy), 1)), -1, 2)
    left = (scans.value - level - expected) * after * (count > 0)
    stray = np.sqrt(np.maximum((left**2).sum(axis=0) / after.sum(axis=0).clip(1) - 2 * noise**2, 0))
    size = np.full(len(mean), np.sqrt(np.mean(depth**2)))
    corrections = np.column_stack([mean, concave, mean * weaker, mean * weaker * nearness, mean * swing, -stray])
    return Terms(sighting, shares, mean, corrections, np.column_stack([mean, size, stray]))


def estimate_sag(terms: Terms, rate: float) -> Sag:
    sighting, shares = terms.sighting, terms.shares
    pmus, fault = len(shares), sighting.fault
    pmu_depth = _pmu_depths(sighting, pmus)
    depth = np.clip(terms.mean + terms.corrections @ CORRECTIONS, -1, 0)
    variance = np.minimum(terms.doubts**2 @ DOUBTS**2, 0.1) + 1e-12

    frames = np.arange(fault.frames.start, fault.frames.stop)
    present = fault.present(frames)
    channels = sighting.channel[: sighting.pmus]
    motion = sighting.trace - present[:, None] * pmu_depth[channels]
    scanned = sighting.channel[sighting.pmus :] - pmus
    at = np.rint(sighting.age[sighting.pmus :] * rate + fault.begins).astype(int) - fault.frames.start
    seen = sighting.depth[sighting.pmus :] - np.einsum("bp,pb->b", motion[at], shares[channels][:, scanned])
    seen_variance = sighting.variance[sighting.pmus :] + (0.03 * seen) ** 2
    trust = variance[scanned] / (variance[scanned] + seen_variance)
    depth[scanned] += trust * (seen - depth[scanned])
    variance[scanned] *= 1 - trust
    return Sag(fault, np.column_stack([present, motion]), np.vstack([depth, shares[channels]]), variance)


def _pmu_depths(sighting: Sighting, pmus: int) -> Array:
    """A PMU that missed the fault is given the others' median."""
    seen = sighting.depth[: sighting.pmus]
    depths = np.full(pmus, np.median(seen) if seen.size else 0.0)
    depths[sighting.channel[: sighting.pmus]] = seen
    return depths
