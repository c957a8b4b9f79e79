"""Filling the frames that a PMU dropped."""

import numpy as np

from hdem_cli.measurements.types import Array, Series


def fill_gaps(series: Series) -> Array:
    """The values with no NaN: straight lines across each gap, held level at a record's ends.

    No value is carried from one record to another: a channel silent for a whole record takes its median.
    Where nothing is missing this is `series.values` itself, not a copy.
    """
    missing = np.isnan(series.values)
    if not missing.any():
        return series.values
    filled = series.values.copy()
    for channel in np.flatnonzero(missing.any(axis=0)):
        column, absent = filled[:, channel], missing[:, channel]
        column[absent] = np.median(column[~absent])
        for record in series.records:
            time, values, gap = series.time[record], column[record], absent[record]
            if gap.any() and not gap.all():
                values[gap] = np.interp(time[gap], time[~gap], values[~gap])
    return filled
