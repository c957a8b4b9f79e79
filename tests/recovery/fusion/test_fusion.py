"""`fusion` on an ambient record whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from scipy.ndimage import gaussian_filter1d

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.measurements.types import Measurements, Readings, Series
from hdem_cli.recovery.common import streams

RATE, PERIOD, PMUS, BUSES, NOISE = 30, 30, 3, 12, 1e-4
FUSION = resources.load("method", "fusion")


def ambient(seconds=200, drift=0.0):
    """Buses that mix three lightly damped swings, each with a small delay, and wander slowly on their own."""
    rng, frames = np.random.default_rng(0), seconds * RATE
    poles = 0.98 * np.exp(2j * np.pi * np.array([0.3, 0.7, 1.2]) / RATE)
    swings = np.column_stack([signal.lfilter([1], [1, -pole], rng.standard_normal(frames)).real for pole in poles])
    mixing = np.hstack([np.eye(3) + 0.2, rng.uniform(-0.3, 1, (3, BUSES - PMUS))])
    moves = gaussian_filter1d(swings, 1.5, axis=0) @ mixing
    slopes = np.roll(moves, 3, axis=0) - np.roll(moves, -3, axis=0)
    moves[:, PMUS:] += np.linspace(-0.2, 0.2, BUSES - PMUS) * slopes[:, PMUS:]
    moves[:, PMUS:] *= 1 + drift * np.linspace(-1, 1, frames)[:, None]
    moves[:, PMUS:] += 0.03 * rng.standard_normal((frames, BUSES - PMUS)).cumsum(axis=0)
    return 1 + 5e-4 * moves


def measure(truth, stagger=False, late=0.0):
    rng, time = np.random.default_rng(1), np.arange(len(truth)) / RATE
    noisy = truth + NOISE * rng.standard_normal(truth.shape)
    phase = rng.integers(PERIOD, size=(BUSES - PMUS, 1)) if stagger else np.full((BUSES - PMUS, 1), 7)
    channel, frame = np.nonzero(np.arange(len(truth)) % PERIOD == phase)
    names = tuple(f"bus {number}" for number in range(BUSES))
    scada = Readings(time[frame] + late, channel, noisy[frame, PMUS + channel], names[PMUS:])
    return Measurements(Series(time, noisy[:, :PMUS], names[:PMUS], RATE), scada)


def recover(measurements):
    fitted = FUSION.fit(measurements)
    return fitted, fitted.predict(slice(0, len(measurements.pmu.time)))


def error_share(recovery, truth):
    return np.mean((recovery.mean - truth)[:, PMUS:] ** 2) / truth[:, PMUS:].var(axis=0).mean()


@pytest.fixture(scope="module")
def truth():
    return ambient()


@pytest.mark.parametrize("stagger", [False, True])
def test_it_recovers_swings_faster_than_the_scans_with_honest_bands(truth, stagger):
    fitted, recovery = recover(measure(truth, stagger))
    assert error_share(recovery, truth) < 0.01
    error, std = np.abs(recovery.mean - truth)[:, PMUS:], recovery.std[:, PMUS:]
    assert np.mean(error < 1.645 * std) > 0.85
    assert std.mean() < 2.5 * error.mean() * np.sqrt(np.pi / 2)
    assert fitted.learnt.delay == 0
    assert not fitted.learnt.disturbances


@pytest.mark.parametrize("late", [0.3, 1.9])
def test_late_stamps_are_found_and_cost_nothing(truth, late):
    fitted, recovery = recover(measure(truth, late=late))
    assert fitted.learnt.delay == pytest.approx(late, abs=1.01 / RATE)
    assert error_share(recovery, truth) < 0.04


def test_no_delay_is_found_in_scans_unrelated_to_the_pmus(truth):
    measurements = measure(truth)
    unrelated = replace(measurements.scada, value=np.random.default_rng(0).permutation(measurements.scada.value))
    assert FUSION.fit(replace(measurements, scada=unrelated)).learnt.delay == 0


def test_it_follows_a_drifting_relation_without_seams(monkeypatch):
    monkeypatch.setattr(streams, "SAMPLED_WINDOWS", 4)  # so that most windows are solved on demand
    truth = ambient(seconds=600, drift=0.6)
    _, recovery = recover(measure(truth))
    assert error_share(recovery, truth) < 0.02  # one fixed relation leaves 0.08
    jumps = np.abs(np.diff((recovery.mean - truth)[10:-10, PMUS:], axis=0)).mean(axis=1)
    assert jumps.max() < 10 * np.median(jumps)


def test_units_do_not_matter(truth):
    measurements, units = measure(truth), np.geomspace(1, 4e5, BUSES)
    pmu, scada = measurements.pmu, measurements.scada
    scaled = Measurements(
        replace(pmu, values=pmu.values * units[:PMUS]), replace(scada, value=scada.value * units[PMUS + scada.channel])
    )
    np.testing.assert_allclose(recover(scaled)[1].mean / units, recover(measurements)[1].mean, atol=1e-6)


def test_dropped_frames_are_filled_under_wider_bands(truth):
    measurements, gap = measure(truth), slice(1000, 1020)
    measurements.pmu.values[gap] = np.nan
    _, recovery = recover(measurements)
    assert (recovery.std[1010] > 3 * recovery.std[900]).all()
    assert np.mean(np.abs(recovery.mean - truth)[gap] < 2 * recovery.std[gap]) > 0.7


def test_a_withheld_reading_has_no_say_in_its_own_prediction(truth):
    measurements, reading = measure(truth), 50
    predicted = FUSION.fit(measurements).held_out()
    assert np.sqrt(np.nanmean((predicted - measurements.scada.value) ** 2)) < 4 * NOISE
    measurements.scada.value[reading] += 30 * NOISE
    assert abs(FUSION.fit(measurements).held_out()[reading] - predicted[reading]) < NOISE


@pytest.mark.parametrize("frames", [1, 5, 45])
def test_a_very_short_record_gives_its_readings(truth, frames):
    measurements = measure(truth)
    short = replace(measurements.pmu, time=measurements.pmu.time[:frames], values=measurements.pmu.values[:frames])
    _, recovery = recover(replace(measurements, pmu=short))
    np.testing.assert_allclose(recovery.mean, truth[:frames], atol=0.02)
    assert (recovery.std > 0).all()


def test_with_no_scada_there_is_nothing_to_recover(truth):
    nothing = Readings(np.zeros(0), np.zeros(0, int), np.zeros(0), ())
    with pytest.raises(InputError, match="no SCADA channel"):
        FUSION.fit(replace(measure(truth), scada=nothing))
