import numpy as np

from hdem_cli.measurements.types import Measurements, Readings, Series
from hdem_cli.recovery.gaps import fill_gaps
from hdem_cli.recovery.interp import Interpolation

nan = np.nan
TWO_RECORDS = np.array([0.0, 1, 2, 3, 10, 11, 12])


def test_gaps_are_filled_within_each_record():
    values = np.array([[1, nan, 3, nan, nan, 8, 9], [1, 2, 3, 10, nan, nan, nan]]).T
    filled = fill_gaps(Series(TWO_RECORDS, values, ("a", "b"), 1.0))
    np.testing.assert_array_equal(filled.T, [[1, 2, 3, 3, 8, 8, 9], [1, 2, 3, 10, 2.5, 2.5, 2.5]])
    assert np.isnan(values).sum() == 6


def test_interp_draws_lines_between_each_bus_s_own_readings():
    pmu = Series(TWO_RECORDS, np.ones((7, 1)), ("p",), 1.0)
    scada = Readings(np.array([0.5, 2.5, 6.0]), np.array([0, 0, 1]), np.array([1.0, 5, 7]), ("a", "b"))
    recovery = Interpolation().fit(Measurements(pmu, scada)).predict(slice(0, 4))
    np.testing.assert_allclose(recovery.mean.T, [[1, 1, 1, 1], [1, 2, 4, 5], [7, 7, 7, 7]])
