"""Where each bus stands before a window's first disturbance, learnt across windows.

Loading moves all buses together, so a window's PMU levels and a few patterns predict its SCADA levels better than
its two or three early scans do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.window import Window

PMU_WEIGHT = 120.0  # a PMU's level counts as this many scans
CLEAR = (2.5, 4.0)  # times the strongest pattern that noise alone makes: without a network, and with one


@dataclass(frozen=True)
class Levels:
    """All in units of each channel's noise, PMUs first."""

    noise: Array
    mean: Array
    gain: Array  # (scada, pmus)
    patterns: Array  # (scada, k), a square root of the covariance that the PMUs leave
    own_variance: Array  # (scada,)
    loading: Array  # (buses,), the strongest pattern in relative terms; zero if none is clear

    def expected(self, window: Window) -> Array:
        """Each SCADA bus's level, in relative terms."""
        pmus = len(window.pmu_level)
        shift = self.gain @ (window.pmu_level / self.noise[:pmus] - self.mean[:pmus])
        level = (self.mean[pmus:] + shift) * self.noise[pmus:]
        # A point that reports only on change has stayed where it last was.
        return level if window.latest is None else np.where(window.scans.valid.any(axis=0), level, window.latest)

    def refined(self, window: Window) -> Array:
        """The expected level, corrected by the window's own early scans."""
        expected, noise = self.expected(window), self.noise[len(window.pmu_level) :]
        mean, count = window.scans.mean(window.scans.frame < window.quiet_until)
        surprise, precision = (mean - expected) / noise, count / (1 + count * self.own_variance)
        weighted = self.patterns.T * precision
        shared = self.patterns @ np.linalg.solve(weighted @ self.patterns + np.eye(len(weighted)), weighted @ surprise)
        return expected + noise * (shared + self.own_variance * precision * (surprise - shared))

    def worth(self, window: Window) -> float:
        """How many scans a refined level is as good as; 0 if it is hardly known."""
        count = window.scans.mean(window.scans.frame < window.quiet_until)[1]
        worth = float(np.sum(count + 1 / self.own_variance) / max(len(count), 1))
        return min(worth, 20) if worth > 0.3 else 0.0


def learn_levels(windows: Sequence[Window], noise: Array, load_response: Array | None = None) -> Levels:
    """`load_response` (buses, k), if known: orthogonal patterns that scatter in the loads makes, up to one factor."""
    pmus = len(windows[0].pmu_level)
    early = [window.scans.mean(window.scans.frame < window.quiet_until) for window in windows]
    level = np.hstack([[window.pmu_level for window in windows], [mean for mean, _ in early]]) / noise
    scans = np.array([count for _, count in early])
    count = np.hstack([np.full((len(windows), pmus), PMU_WEIGHT), scans])
    usual = np.maximum(scans.sum(axis=1) / max(scans.shape[1], 1), 1)[:, None]
    weight = (count > 0) * usual
    mean = (level * weight).sum(axis=0) / np.maximum(weight.sum(axis=0), 1e-9)
    scatter = np.where(count > 0, level - mean, 0) * np.sqrt(usual)
    # A pattern near the noise is better left to the network, where there is one.
    noise_edge = CLEAR[load_response is not None] * (np.sqrt(len(noise)) + np.sqrt(len(windows))) ** 2
    for _ in range(1 if count.all() else 8):  # a bus with no early scan takes what the strongest patterns suggest
        scores, strengths, axes = np.linalg.svd(scatter, full_matrices=False)
        rank = int((strengths**2 > noise_edge).sum())
        few = min(rank, 2)
        scatter = np.where(count > 0, scatter, (scores[:, :few] * strengths[:few]) @ axes[:few])
    clear = axes[:rank].T * np.sqrt((strengths[:rank] ** 2 - len(noise)) / usual.sum())
    patterns = clear
    if load_response is not None:
        rest = scatter - scatter @ axes[:1].T @ axes[:1]
        patterns = np.hstack([clear, _scaled_to_fit(load_response, rest, usual)])
    precision = np.eye(patterns.shape[1]) + PMU_WEIGHT * patterns[:pmus].T @ patterns[:pmus]
    root = np.linalg.inv(np.linalg.cholesky(precision))
    left = patterns[pmus:] @ root.T
    # Patterns taken from few windows hold those windows' noise, and miss what other windows do.
    own = 0.002 + 12 * ((1 + rank) / len(windows)) ** 3 / usual.mean()
    if load_response is None and len(windows) > 2 * (1 + rank):  # then nothing else stands for the weak patterns
        beyond = np.sum(strengths[rank:] ** 2) / (count > 0).mean() / len(noise) / (len(windows) - 1 - rank)
        own += max(beyond - 1, 0.03) / usual.mean()
    return Levels(
        noise=noise,
        mean=mean,
        gain=left @ root @ patterns[:pmus].T * PMU_WEIGHT,
        patterns=left,
        own_variance=np.where(scans.any(axis=0), own + 1 / np.maximum(scans.sum(axis=0), 1) ** 2, 1e4),
        loading=clear[:, 0] * noise if rank else np.zeros(len(noise)),
    )


def _scaled_to_fit(patterns: Array, scatter: Array, usual: Array) -> Array:
    """The patterns, times the factor under which `scatter` (windows, buses) is likeliest."""
    strengths = np.linalg.norm(patterns, axis=0)
    axes = patterns / strengths
    factors = np.geomspace(0.003, 0.3, 20)
    variance = 1 + (factors[:, None, None] * strengths) ** 2 * usual
    cost = ((scatter @ axes) ** 2 / variance + np.log(variance)).sum(axis=(1, 2))
    return factors[cost.argmin()] * axes * strengths
