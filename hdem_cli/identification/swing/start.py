"""A first guess from equal-time covariances, which hold at any frame rate.

In a steady state each bus obeys  cov(its frequency, frequencies) = sum over its lines of
susceptance / inertia x cov(angle difference, angles),  but for a small part from damping. A regression at each observed
bus gives those ratios, with the PMUs beyond a hidden neighbour standing in for it. The prior fills in the rest.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.swing.prior import Prior
from hdem_cli.identification.windows import Windows
from hdem_cli.measurements.types import Array

_DECAY = 2.0  # damping over inertia, 1/s: broad resonances overlap the true ones
_NOISE_SHARE = 0.2  # of the spectrum near Nyquist's frequency, taken for sensor noise
# How far each guess is trusted, as a spread of natural logs.
_EXACT, _ROUGH, _VAGUE = 0.02, 0.3, 2.0


def first_guess(layout: Layout, windows: Windows) -> Array:
    graph, observed, index = layout.graph, layout.observed, np.arange(layout.size)
    angles, frequencies, floor = _covariances(layout, windows)
    precision = Prior.about(layout, np.zeros(layout.power_noise.stop)).precision
    pull = np.zeros(layout.size)

    def believe(members: list[int], signs: list[int], value: float, spread: float) -> None:
        precision[np.ix_(members, members)] += np.outer(signs, signs) / spread**2
        pull[members] += np.multiply(signs, np.log(value)) / spread**2

    # With equal energy in every mode, inertia is inversely as the variance of the frequency.
    variance = np.maximum(frequencies.diagonal(), 1e-6 * frequencies.diagonal().mean())
    for bus, inertia in zip(observed, variance.mean() / variance, strict=True):
        believe([bus], [1], inertia, _ROUGH)
    has_pmu = ~layout.is_hidden
    for place, (bus, others) in enumerate(zip(observed, _nearest_observed(layout, has_pmu), strict=True)):
        ratios = np.linalg.lstsq(_relative(angles, place, others), _relative(frequencies, place, others, True))[0]
        lines = np.flatnonzero((graph.source == bus) | (graph.target == bus))
        ends = graph.source[lines] + graph.target[lines] - bus
        for line, end in zip(lines, ends, strict=True):
            if has_pmu[end] and (ratio := ratios[observed[others] == end].item()) > 0:
                believe(
                    [index[layout.susceptance][line], bus], [1, -1], ratio, _EXACT if has_pmu[ends].all() else _ROUGH
                )
    # The same equal energy ties the scale of the susceptances to the angles' spread.
    resistance = np.linalg.inv(graph.laplacian(graph.case_susceptance).toarray() + 1)[np.ix_(observed, observed)]
    nearest = np.argmin(_distances(resistance) + np.diag(np.full(len(observed), np.inf)), axis=1)
    pairs = np.arange(len(observed)), nearest
    scale = variance.mean() * np.median(_distances(resistance)[pairs] / _distances(angles)[pairs])
    for member, susceptance in zip(index[layout.susceptance], scale * graph.case_susceptance, strict=True):
        believe([member], [1], susceptance, _VAGUE)
    for bus in np.flatnonzero(~has_pmu).tolist():
        believe([bus], [1], 1.0, _VAGUE)

    guessed = np.r_[index[layout.inertia], index[layout.susceptance]]
    precision[layout.inertia, layout.inertia] += precision[layout.inertia, layout.damping]  # damping follows inertia
    unknowns = np.zeros(layout.size)
    unknowns[guessed] = np.linalg.solve(precision[np.ix_(guessed, guessed)], pull[guessed])
    unknowns[layout.damping] = unknowns[layout.inertia] + np.log(_DECAY)
    unknowns[layout.power_noise] = np.median(np.log(_DECAY * variance) + 2 * unknowns[observed])
    unknowns[layout.sensor_noise] = np.log(_NOISE_SHARE * floor)
    return unknowns


def _covariances(layout: Layout, windows: Windows) -> tuple[Array, Array, Array]:
    """Of the observed buses' angles and frequencies, about their means; and a bound on each channel's noise."""
    count, is_angle = len(layout.observed), layout.is_angle
    pmu = np.searchsorted(layout.observed, layout.channel_bus)
    angles, frequencies = np.zeros((2, count, count))
    rough = np.zeros(len(is_angle))
    for batch in windows.batches():
        channels = layout.about_means(batch.detrend(batch.values))
        rough += (
            np.sum(np.diff(channels[:, ::4], 4, axis=0) ** 2, axis=(0, 1)) * batch.count / channels[:, ::4].shape[1]
        )
        angle, frequency = np.zeros((2, *channels.shape[:2], count), np.float32)
        angle[..., pmu[is_angle]] = channels[..., is_angle]
        if (~is_angle).sum() < count:
            omega = 2 * np.pi * np.fft.rfftfreq(len(angle), layout.step)[:, None, None]
            frequency[:] = np.fft.irfft(1j * omega * np.fft.rfft(angle, axis=0), len(angle), axis=0)
        frequency[..., pmu[~is_angle]] = channels[..., ~is_angle]
        for total, signal in ((angles, angle.reshape(-1, count)), (frequencies, frequency.reshape(-1, count))):
            total += signal.T @ signal
    frames = windows.counted.sum()
    rough /= 70 * frames  # the fourth difference of white noise has 70 times its variance
    floor = np.zeros(len(rough))
    for side in (is_angle, ~is_angle):
        if side.any():
            floor[side] = np.quantile(rough[side], 0.1)
    return angles / frames, frequencies / frames, floor


def _nearest_observed(layout: Layout, has_pmu: Array) -> list[Array]:
    """For each observed bus, the others that a path through hidden buses alone can reach."""
    adjacent = abs(layout.graph.laplacian(layout.graph.case_susceptance))
    count, cluster = connected_components(adjacent[~has_pmu][:, ~has_pmu])
    touches = adjacent[has_pmu][:, ~has_pmu] @ sparse.eye_array(count, format="csr")[cluster]
    reached = (adjacent[has_pmu][:, has_pmu] + touches @ touches.T).toarray() > 0
    np.fill_diagonal(reached, False)
    return [np.flatnonzero(row) for row in reached]


def _relative(covariance: Array, place: int, others: Array, with_own: bool = False) -> Array:
    """The covariance of (place - others) with itself, or with `place` alone."""
    own = covariance[place, place] - covariance[others, place]
    return own if with_own else own[:, None] - covariance[place, others] + covariance[np.ix_(others, others)]


def _distances(covariance: Array) -> Array:
    return covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance
