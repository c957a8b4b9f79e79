"""Missing values, drawn from a model given all the others.

A straight line misses an oscillation by many times the sensors' noise, and the best guess is too smooth. A draw is
neither, so the filled series can be treated as whole. Least squares on the filter's errors, after adding fresh errors
to them, gives an exact draw; conjugate gradients solve it with one pass of the filter and its adjoint a step.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.identification.riccati import accumulated
from hdem_cli.identification.windows import Windows, adjoints, innovations
from hdem_cli.measurements.types import Array

_MOST_PASSES = 60
_TOLERANCE = 0.02  # of the mean draw's own spread


def fill_holes(windows: Windows, tuned: SteadyFilter) -> Windows:
    if not windows.holes.any():
        return windows
    precision = tuned.innovation_precision
    gramian = accumulated(tuned.closed_loop.T, tuned.observation.T @ precision @ tuned.observation)
    one_frame = windows.differences.T @ (precision + tuned.gain.T @ gramian @ tuned.gain) @ windows.differences
    random = np.random.default_rng(0)
    filled = [batch.values + _correction(batch, tuned, one_frame, random) for batch in windows.batches()]
    return replace(windows, values=np.concatenate(filled, axis=1))


def _correction(windows: Windows, tuned: SteadyFilter, one_frame: Array, random: np.random.Generator) -> Array | float:
    """`one_frame` is the precision of a frame's channels, given every other frame."""
    # A hole shortly before the frames that count still moves their errors.
    early = np.roll(windows.counted, -windows.settling // 2, axis=0)
    windows = replace(windows, counted=windows.counted | early)
    holes = windows.holes & windows.counted[:, :, None]
    frames = holes.any(axis=2)
    if not frames.any():
        return 0.0
    holes, precision = holes[frames], tuned.innovation_precision.astype(np.float32)
    # The unknowns are in units of their own spread.
    scale = 1 / np.sqrt(np.where(one_frame.diagonal() > 0, one_frame.diagonal(), np.inf))
    differences = windows.differences * scale

    def by_channel(unknowns: Array) -> Array:
        channels = np.zeros(holes.shape)
        channels[holes] = unknowns
        return channels

    def as_values(unknowns: Array) -> Array:
        values = np.zeros(windows.values.shape, np.float32)
        values[frames] = by_channel(unknowns) @ differences.T
        return values

    def slope(values: Array, fresh: Array | float = 0.0) -> Array:
        by_errors = windows.detrend(innovations(tuned, values)[1] @ precision + fresh)
        return (adjoints(tuned, by_errors)[1][frames] @ differences)[holes]

    is_whole = (holes | (scale == 0)).all(axis=1)
    whole_frame = np.linalg.pinv(one_frame * np.outer(scale, scale), rtol=1e-7, hermitian=True)

    def precondition(unknowns: Array) -> Array:
        channels = by_channel(unknowns)
        channels[is_whole] = channels[is_whole] @ whole_frame
        return channels[holes]

    root = np.linalg.cholesky(tuned.innovation_precision).T.astype(np.float32)
    fresh = random.standard_normal(windows.values.shape, np.float32) @ root
    shape = (holes.sum(),) * 2
    solution, _ = cg(
        LinearOperator(shape, lambda unknowns: slope(as_values(unknowns)), dtype=float),
        -slope(windows.values, fresh),
        rtol=0,
        atol=_TOLERANCE * np.sqrt(shape[0]),
        maxiter=_MOST_PASSES,
        M=LinearOperator(shape, precondition, dtype=float),
    )
    return as_values(solution)
