"""A first-order model on the support that a selector chooses, for a grid or for any series."""

from hdem_cli.identification.common.observed import FirstOrder
from hdem_cli.identification.common.regression import Selector
from hdem_cli.identification.common.swing_rows import SwingRows, is_whole_grid
from hdem_cli.identification.interface import Model, Structure

_MISSES_STATES = "Some states are not observed, so edges may be indirect; for modes use estimator=least_squares."


def fit_sparse(fit: FirstOrder, structure: Structure, selector: Selector) -> Model:
    if structure.bus_channels is not None and is_whole_grid(structure, len(fit.sampled.sample.series.channels)):
        rows = SwingRows.of(fit, structure.bus_channels)
        return rows.model(rows.select(selector))
    notes = (_MISSES_STATES,) if fit.misses_states else ()
    return fit.model(fit.regression.on_support(fit.regression.select(selector)), notes)
