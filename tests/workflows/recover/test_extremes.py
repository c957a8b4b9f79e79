from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hdem_cli.measurements.types import Recovery
from hdem_cli.workflows.recover.extremes import Extremes

FIRST, STOP = 7, 90
starts = st.sets(st.integers(FIRST, STOP - 1), max_size=8).map(lambda cuts: np.array(sorted(cuts | {FIRST})))


@given(columns=starts, windows=starts, blocks=starts)
def test_streaming_matches_the_whole_array_wherever_it_is_cut(columns, windows, blocks):
    rng = np.random.default_rng(0)
    base, time = np.array([1, 230, 1.0]), np.arange(STOP) / 30
    mean, std = rng.uniform(0.7, 1.1, (STOP, 3)) * base, rng.uniform(0, 0.1, (STOP, 3)) * base
    mean[:, 2] = np.nan
    extremes = Extremes(columns, windows, base)
    for start, stop in pairwise([*blocks, STOP]):
        extremes.add(Recovery(time[start:stop], ("a", "b", "c"), mean[start:stop], std[start:stop]))

    for column, (start, stop) in enumerate(pairwise([*columns, STOP])):
        np.testing.assert_allclose(extremes.troughs[column], mean[start:stop].min(axis=0), rtol=1e-6)
        np.testing.assert_allclose(extremes.peaks[column], mean[start:stop].max(axis=0), rtol=1e-6)
    for window, (start, stop) in enumerate(pairwise([*windows, STOP])):
        values, reach = mean[start:stop], 1.645 * std[start:stop]
        np.testing.assert_array_equal(extremes.lowest[window], values.min(axis=0))
        np.testing.assert_array_equal(extremes.lower[window], (values - reach).min(axis=0))
        np.testing.assert_array_equal(extremes.upper[window], (values + reach).min(axis=0))
        np.testing.assert_array_equal(extremes.time[window, :2], time[start + values[:, :2].argmin(axis=0)])
        np.testing.assert_array_equal(extremes.frames_below[window], (values < 0.9 * base).sum(axis=0))
