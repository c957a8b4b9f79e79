"""A model and new data brought together: one step, the channels that are there, and angles as differences."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hdem_cli.errors import InputError
from hdem_cli.identification.interface import Model
from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.identification.monitor.suspects import stored_swing
from hdem_cli.identification.swing.likelihood import without_common_angle
from hdem_cli.identification.windows import MOST_MISSING, missing_shares
from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.types import Array, Series

_LEAST_SENSOR_NOISE = 1e-4  # as a share of a channel's process noise: the filter needs some


@dataclass(frozen=True)
class View:
    model: Model
    series: Series
    differences: sparse.csr_array  # takes the channels to what the filter reads
    transition: Array  # the model's, less its common angle
    process_noise: Array
    notes: tuple[str, ...]

    @cached_property
    def step_variance(self) -> Array:
        """What one step's process noise adds to each channel."""
        return np.sum(self.model.observation @ self.process_noise * self.model.observation, axis=1)

    @cached_property
    def filter(self) -> SteadyFilter:
        model, differences = self.model, self.differences
        variances = np.maximum(model.sensor_noise, _LEAST_SENSOR_NOISE * self.step_variance)
        sensor_noise = (differences * variances) @ differences.T.toarray()
        return SteadyFilter.of(self.transition, self.process_noise, differences @ model.observation, sensor_noise)


def view_of(model: Model, series: Series) -> View:
    swing, stride = stored_swing(model), model.step * series.rate
    if abs(stride - max(round(stride), 1)) > 0.002 * stride:
        if swing is None:
            raise InputError(
                f"the model's step of {model.step:.4g} s is no whole number of frames at {series.rate:.6g} frames a "
                "second; give data at the rate that it was fitted on, or fit it again"
            )
        discrete, stride = swing.discretise(1 / series.rate), 1
        model = replace(model, step=1 / series.rate, transition=discrete.transition, process_noise=discrete.covariance)
    if (stride := round(stride)) > 1:
        frames = np.concatenate([np.arange(part.start, part.stop, stride) for part in series.records])
        series = Series(series.time[frames], series.values[frames], series.channels, series.rate / stride)

    if swing:
        is_angle = model.observation[:, : swing.graph.size].any(axis=1)
        transition, process_noise = without_common_angle(model.transition), model.process_noise
        groups = [is_angle, ~is_angle]
    else:
        # A general model holds the common angle as a state of its own, which only wanders.
        wanders = (model.transition == np.eye(len(model.states))).all(axis=1)
        transition, process_noise = model.transition * ~wanders, model.process_noise * ~wanders
        groups = list(model.observation[:, wanders].T != 0)

    missing = missing_shares(series)
    reference, is_read = np.full(len(missing), -1), missing <= MOST_MISSING
    notes: tuple[str, ...] = ()
    if absent := [series.channels[channel] for channel in np.flatnonzero(~is_read)]:
        notes = (f"Not watched, as over {MOST_MISSING:.0%} missing: {first_few(absent)}.",)
    for members in map(np.flatnonzero, groups):
        if len(members):
            reference[members] = members[missing[members].argmin()]
    rows = np.flatnonzero(is_read & (reference != np.arange(len(reference))))
    if not len(rows):
        raise InputError(
            f"too few of the model's channels are left to watch: the others are over {MOST_MISSING:.0%} missing"
        )
    identity = sparse.eye_array(len(reference) + 1, len(reference), format="csr")  # its last row is no reference
    return View(model, series, identity[rows] - identity[reference[rows]], transition, process_noise, notes)
