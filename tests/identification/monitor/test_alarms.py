"""The monitor: its statistics under the model, and what it makes of each kind of anomaly."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gamma

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.anomaly_trial import CULPRITS, AnomalyTrial
from hdem_cli.experiments.swing_bed import CASES
from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.identification.interface import Structure
from hdem_cli.identification.monitor.alarms import Watcher, with_usual_evidence
from hdem_cli.identification.monitor.evidence import gamma_evidence
from hdem_cli.identification.monitor.residuals import Whitener
from hdem_cli.identification.monitor.suspects import find_suspects
from hdem_cli.identification.monitor.view import view_of
from hdem_cli.identification.windows import cut_windows

WATCHER = Watcher(0.1, None)


@pytest.fixture(scope="module")
def trial():
    return AnomalyTrial(CASES["case39"], 0.3, 0)


@pytest.fixture(scope="module")
def process():
    """A general model, and later data from the same process."""
    series = VarBed(12).record(12_000)
    early, late = (replace(series, time=series.time[part], values=series.values[part]) for part in np.s_[:8000, 8000:])
    return resources.load("estimator", "l1").fit(early, Structure()), late


def blamed(watch):
    return [(watch.scan.kind[alarm.suspects[0]], watch.scan.where[alarm.suspects[0]]) for alarm in watch.alarms]


@given(st.floats(0.5, 500), st.floats(1e-30, 0.1))
def test_tail_is_the_gamma_laws(shape, chance):
    assert gamma_evidence(gamma.isf(chance, shape) / shape, shape) == pytest.approx(-np.log(chance), abs=0.15)


def test_clean_data_with_lost_frames_raises_no_alarm(trial):
    series = trial.record(900)
    series.values[np.random.default_rng(0).random(series.values.shape) < 0.005] = np.nan
    series.values[5000:5400, 3] = series.values[:30_000, 7] = np.nan
    watch = WATCHER.watch(trial.model, series)
    assert not watch.alarms
    assert watch.scan.judged == pytest.approx(890, abs=2)
    assert series.channels[7] in watch.scan.notes[0]


def test_statistics_are_standard_under_an_estimated_model(trial):
    view = view_of(trial.model, trial.record(900))
    windows = cut_windows(view.series, view.differences, 600, 90, 3)
    found = list(Whitener(view.filter, find_suspects(trial.model), windows).residuals(windows))
    assert np.std([one.edge_score / one.edge_information**0.5 for one in found]) == pytest.approx(1, abs=0.05)
    for powers in ([one.node_power for one in found], [one.sensor_power for one in found]):
        assert np.allclose(np.mean(powers, axis=0)[10:200].mean(axis=0), 1, atol=0.08)


@pytest.mark.parametrize(
    ("kind", "where"), [("line", "4-5"), ("oscillation", "19"), ("stuck", "7"), ("offset", "10"), ("replay", "27")]
)
def test_anomaly_is_located_and_timed(trial, kind, where):
    anomaly = trial.bed.anomaly(kind, 65, where=where)
    watch = WATCHER.watch(trial.model, trial.record(180, anomaly=anomaly))
    assert blamed(watch) == [(CULPRITS[kind], where)]
    [alarm] = watch.alarms
    assert alarm.raised > 65
    assert 55 < alarm.start < (alarm.raised if kind == "oscillation" else 75)
    sizes = {"line": (-0.1, 0.02), "oscillation": (anomaly.frequency, 0.05), "stuck": (115, 1)}
    if kind in sizes:
        assert alarm.size[0] == pytest.approx(sizes[kind][0], abs=sizes[kind][1])


def test_swing_model_watches_data_at_another_rate(trial):
    series = trial.record(120, anomaly=trial.bed.anomaly("line", 60, where="4-5", size=0.3))
    halved = replace(series, time=series.time[::2], values=series.values[::2], rate=30)
    assert blamed(WATCHER.watch(trial.model, halved)) == [("line", "4-5")]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda values: values, None),
        (lambda values: values.round(1), None),
        (lambda values: values + 0.7, "sensor"),
        (lambda values: values[0], "stuck sensor"),
        (lambda values: values + 0.7 * np.sin(np.arange(len(values))), "oscillation"),
    ],
)
def test_general_model(process, change, kind):
    model, series = process
    values = series.values.copy()
    values[2000:, 5] = change(values[2000:, 5])
    assert blamed(WATCHER.watch(model, replace(series, values=values))) == ([(kind, "x5")] if kind else [])


def test_rough_model_is_calibrated_by_a_clean_record(process):
    model, series = process
    rough = replace(model, process_noise=model.process_noise / 2)
    early, late = (replace(series, time=series.time[part], values=series.values[part]) for part in np.s_[:2000, 2000:])
    assert WATCHER.watch(rough, late).alarms
    assert not WATCHER.watch(rough, late, reference=early).alarms
    calibrated = with_usual_evidence(rough, early)
    assert not WATCHER.watch(calibrated, late).alarms
    assert blamed(WATCHER.watch(calibrated, replace(late, values=late.values + 4 * np.eye(12)[3]))) == [
        ("sensor", "x3")
    ]


def test_refusals_name_their_cause(process):
    model, series = process
    with pytest.raises(InputError, match="long enough to judge"):
        WATCHER.watch(model, replace(series, time=series.time[:25], values=series.values[:25]))
    with pytest.raises(InputError, match="no whole number of frames"):
        WATCHER.watch(model, replace(series, time=series.time * 2, rate=0.5))
    with pytest.raises(InputError, match="window=3 is too short"):
        Watcher(0.1, 3).watch(model, series)
