from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from hdem_cli.experiments.event_set import EventSet
from hdem_cli.experiments.experiment import run_method
from hdem_cli.experiments.score import Truth
from hdem_cli.experiments.withhold import Sensors, withhold
from hdem_cli.grid.event import Event
from hdem_cli.measurements.types import Recovery

SENSORS = Sensors(penetration=0.25, snr=None, scada_period=0.5, scan_phase="random", seed=0)


@pytest.fixture(scope="module")
def event_set():
    rng = np.random.default_rng(1)
    depth = np.geomspace(0.01, 1, 30)[:, None, None] * np.geomspace(0.001, 0.1, 8)
    events = tuple(Event("bus_fault", start, start + 0.07) for start in rng.uniform(0.6, 2.5, 30))
    return EventSet(1 + depth * rng.standard_normal((30, 600, 8)), tuple("abcdefgh"), 60, "none", events)


def test_clean_measurements_are_the_truth_at_pmus_and_scans(event_set):
    withheld = withhold(event_set, SENSORS, sites=np.array([6, 1]))
    pmu, scada = withheld.measurements.pmu, withheld.measurements.scada
    assert (pmu.channels, scada.channels) == (("b", "g"), tuple("acdefh"))
    assert len(pmu.records) == 30
    vm = event_set.vm.reshape(-1, 8)
    np.testing.assert_array_equal(pmu.values, vm[:, [1, 6]])
    np.testing.assert_array_equal(scada.value[scada.by_channel[1]], vm[withheld.scanned.ravel(), 2])
    np.testing.assert_array_equal(scada.time[scada.by_channel[1]], pmu.time[withheld.scanned.ravel()])
    assert (withheld.scanned.sum(axis=1) == 20).all()
    assert len(set(withheld.scanned.argmax(axis=1))) > 10


@pytest.mark.parametrize("snr", [25, 10])
def test_both_streams_reach_the_snr_with_one_level_for_all_events(event_set, snr):
    clean, noisy = (withhold(event_set, replace(SENSORS, snr=level)) for level in (None, snr))
    power = event_set.vm.var(axis=(0, 1))
    pmu_noise = (noisy.measurements.pmu.values - clean.measurements.pmu.values).reshape(30, 600, 2)
    scada_noise = (noisy.measurements.scada.value - clean.measurements.scada.value).reshape(6, -1)
    np.testing.assert_allclose(10 * np.log10(power[clean.has_pmu] / pmu_noise.var(axis=(0, 1))), snr, atol=0.15)
    np.testing.assert_allclose(10 * np.log10(power[~clean.has_pmu] / scada_noise.var(axis=1)), snr, atol=0.8)
    assert pmu_noise[0].std() == pytest.approx(pmu_noise[-1].std(), rel=0.1)


def test_onset_puts_a_scan_inside_every_fault(event_set):
    scanned = withhold(event_set, replace(SENSORS, scan_phase="onset")).scanned
    for event, frames in zip(event_set.events, scanned, strict=True):
        assert any(event.start < time < event.end for time in event_set.time[frames])


@dataclass
class Flat:
    """Predicts one level everywhere, with the buses backwards. A scan above 1.1 pu adds an iteration."""

    level: float = 1.0
    measurements: object = None
    seen: list = field(default_factory=list)

    def fit(self, measurements, network, on_iteration):
        self.seen.append(len(measurements.pmu.records))
        if measurements.scada.value.max() > 1.1:
            on_iteration(Flat(0.0, measurements))
        return Flat(1.0, measurements)

    def predict(self, frames):
        time, buses = self.measurements.pmu.time[frames], self.measurements.buses[::-1]
        return Recovery(time, buses, self.level + np.tile([1e-3 * (ord(bus) - 97) for bus in buses], (len(time), 1)))


@pytest.mark.parametrize(("fit", "records"), [("pooled", [30]), ("per_event", [1] * 30)])
def test_the_score_is_over_withheld_entries_in_each_bus_s_own_scale(event_set, fit, records):
    truth, method = Truth(event_set, withhold(event_set, SENSORS)), Flat()
    outcome = run_method(method, truth, fit)
    errors = 1 + 1e-3 * np.arange(8) - event_set.vm
    hidden = ~truth.withheld.scanned[..., None] & ~truth.withheld.has_pmu
    assert method.seen == records
    assert len(outcome.mse_by_iteration) == 2
    assert outcome.mse_by_iteration[-1] == pytest.approx(((errors / event_set.vm.std(axis=(0, 1)))[hidden] ** 2).mean())
    assert truth.rmse_pu(outcome.squared_errors) == pytest.approx(np.sqrt((errors[hidden] ** 2).mean()))
