"""What every method in conf/method promises, on a few events of the bundled 200-bus set."""

import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from hdem_cli import resources
from hdem_cli.experiments.score import Truth
from hdem_cli.experiments.system import System
from hdem_cli.experiments.withhold import Sensors, withhold

SYSTEM = System("bundled:200bus.h5", "bundled:case_ACTIVSg200.m")
CLEAN = Sensors(penetration=0.05, snr=None, scada_period=0.5, scan_phase="onset", seed=0)
EVENTS, FRAMES = 4, 210
EVERY_FRAME = slice(0, EVENTS * FRAMES)


def fit(name, event_set, on_iteration=None):
    method = resources.load("method", name)
    if hasattr(method, "first_steps"):
        method = replace(method, first_steps=40, iterations=2, steps=5)
    return method.fit(withhold(event_set, CLEAN).measurements, SYSTEM.network, on_iteration)


@pytest.fixture(scope="module")
def event_set():
    whole = SYSTEM.event_set
    return replace(whole, vm=whole.vm[:EVENTS, :FRAMES].copy(), events=whole.events[:EVENTS])


@pytest.fixture(scope="module", params=resources.choices("method"))
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name, event_set):
    return fit(name, event_set)


def test_it_gives_a_finite_value_for_every_bus_and_frame(fitted, event_set):
    measurements = withhold(event_set, CLEAN).measurements
    recovery = fitted.predict(EVERY_FRAME)
    assert recovery.buses == fitted.buses
    assert recovery.buses[:200] == measurements.buses
    np.testing.assert_array_equal(recovery.time, measurements.pmu.time)
    for values in [recovery.mean] + ([] if recovery.std is None else [recovery.std]):
        assert values.shape == (EVENTS * FRAMES, len(fitted.buses))
        assert np.isfinite(values).all()
        assert (values >= 0).all()


def test_it_beats_each_bus_s_mean_reading(fitted, event_set):
    truth = Truth(event_set, withhold(event_set, CLEAN))
    mean_reading = event_set.vm[truth.withheld.scanned].mean(axis=0)
    own = [truth.squared_errors(truth.recovered(fitted, event), event) for event in range(EVENTS)]
    trivial = [truth.squared_errors(mean_reading, event) for event in range(EVENTS)]
    # The median, as straight lines overshoot around the one scan inside a fault.
    assert np.median(np.array(own) / trivial) < 0.5


def test_the_result_does_not_depend_on_where_blocks_are_cut(fitted):
    cuts = [0, 1, 100, FRAMES + 3, EVENTS * FRAMES]
    pieces = [fitted.predict(slice(start, stop)).mean for start, stop in pairwise(cuts)]
    np.testing.assert_allclose(np.vstack(pieces), fitted.predict(EVERY_FRAME).mean, atol=1e-5)


def test_it_repeats_itself_whatever_the_withheld_truth_and_the_labels(name, fitted, event_set):
    withheld = withhold(event_set, CLEAN)
    is_hidden = ~withheld.scanned[..., None] & ~withheld.has_pmu
    relabelled = tuple(replace(event, kind="unknown", bus=None) for event in event_set.events)
    altered = replace(event_set, vm=np.where(is_hidden, 0.5 * event_set.vm, event_set.vm), events=relabelled)
    again = fit(name, altered, on_iteration=lambda current: current.predict(slice(0, 5)))
    np.testing.assert_array_equal(again.predict(EVERY_FRAME).mean, fitted.predict(EVERY_FRAME).mean)


def test_the_light_methods_import_neither_torch_nor_scikit_learn():
    modules = "hdem_cli.recovery.interp, hdem_cli.recovery.bagged_lr"
    code = f"import sys, {modules}; print(sys.modules.keys() & ['torch', 'sklearn'])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
