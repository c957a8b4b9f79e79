"""`network` on a case with one of every oddity: an island, a three-winding transformer, a closed switch."""

from pathlib import Path

import numpy as np
import pytest

from hdem_cli import resources
from hdem_cli.grid.case import read_case
from hdem_cli.grid.faults import Faults, Places
from hdem_cli.grid.impedance import Elements, Impedance
from hdem_cli.measurements.types import Measurements, Readings, Series

NETWORK = read_case(Path(__file__).parents[2] / "grid/small.raw")
REAL = np.flatnonzero(~NETWORK.buses.internal)


@pytest.mark.parametrize("faulted", REAL)
def test_a_fault_at_any_bus_is_inside_the_bands_and_stays_in_its_island(faulted):
    places = Places.of(NETWORK)
    place = places[np.flatnonzero((places.source == faulted) & (places.branch < 0))]
    depth = Faults(Impedance(Elements(NETWORK)), place).depth(np.array([0.05]))[0]
    time, kv = np.arange(300) / 60, NETWORK.buses.base_kv
    truth = np.abs(NETWORK.buses.voltage) * (1 + np.outer((time > 1.1) & (time < 1.2), depth))
    seen = (truth + 1e-4 * np.random.default_rng(0).standard_normal(truth.shape)) * kv
    pmus = REAL[np.unique(NETWORK.islands[REAL], return_index=True)[1]]
    *scanned, unmeasured = np.setdiff1d(REAL, pmus)
    pmu_names, scada_names = (tuple(NETWORK.buses.numbers[bus] for bus in buses) for buses in (pmus, scanned))
    channel = np.repeat(np.arange(len(scanned)), 10)
    scada = Readings(np.tile(time[::30], len(scanned)), channel, seen[::30, scanned].T.ravel(), scada_names)
    fitted = resources.load("method", "network").fit(
        Measurements(Series(time, seen[:, pmus], pmu_names, 60), scada), NETWORK
    )

    recovery, order = fitted.predict(slice(0, 300)), [*pmus, *scanned, unmeasured]
    assert recovery.buses == tuple(NETWORK.buses.numbers[bus] for bus in order)
    bases = [fitted.learnt.one_per_unit[bus] for bus in recovery.buses]
    np.testing.assert_allclose(bases, [*kv[order[:-1]], 1])
    error = np.abs(recovery.mean / bases - truth[:, order])
    assert (error < 5 * recovery.std / bases).all()
    assert error[:, NETWORK.islands[order] != NETWORK.islands[faulted]].max() < 3e-3
