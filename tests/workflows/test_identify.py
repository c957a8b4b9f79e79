"""`hdem_cli.identify` on series as users bring them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from hdem_cli import identify
from hdem_cli.errors import InputError
from hdem_cli.experiments.swing_bed import SwingBed
from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.experiments.var_score import score_var
from hdem_cli.grid.case import read_case

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CASE = Path(__file__).parents[1] / "identification/triangle.m"
BED = VarBed(8, seed=3)
VALUES = BED.record(3000).values
TIME = np.arange(3000) / 10


def table(values, time=TIME):
    return pd.DataFrame(values).add_prefix("x").assign(time=time[: len(values)])


def changed(rows, column, value):
    values = VALUES.copy()
    values[rows, column] = value
    return values


def resonance(frequency, damping_ratio, frames=36_000, rate=30):
    pole = np.exp(2 * np.pi * frequency / rate * (1j - damping_ratio / np.sqrt(1 - damping_ratio**2)))
    return lfilter([1], np.poly([pole, pole.conj()]).real, np.random.default_rng(0).standard_normal(frames))


MESSY = {
    "constant and copied channels": table(np.column_stack([VALUES, np.ones(3000), 3 * VALUES[:, 0] + 2])),
    "scattered holes": table(np.where(np.random.default_rng(0).random(VALUES.shape) < 0.2, np.nan, VALUES)),
    "dropped frames": table(VALUES).sample(frac=0.95, random_state=0),
    "one channel's outage": table(changed(slice(500, 900), 2, np.nan)),
    "a spike": table(changed(1000, 3, 500)),
    "records at different levels": table(VALUES + np.arange(3000)[:, None] // 300, TIME + np.arange(3000) // 300 * 99),
    "held readings": table(np.repeat(VALUES, 4, axis=0), np.arange(12_000) / 40),
}


@pytest.mark.parametrize("mess", MESSY)
def test_messy_series_gives_the_clean_result(mess):
    model = identify(MESSY[mess], estimator="l0").model
    assert model.channels == BED.names
    assert model.stationary
    assert score_var(BED, model)["edge_f1"] == 1
    assert score_var(BED, model)["transition_error"] < 9


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (table(VALUES[:15]), {}, "15 frames"),
        (table(np.ones((500, 2))), {}, "constant"),
        (table(np.random.default_rng(0).random((50, 60))), {}, "estimator=l0"),
        (table(VALUES), {"network": CASE}, "angle or a frequency"),
        (table(VALUES), {"estimator": "swing"}, "network="),
        (table(VALUES), {"hidden": 0.5}, "test bed"),
        (table(VALUES), {"graph": pd.DataFrame({"source": ["p"], "target": ["q"]})}, "no node of the graph"),
        (None, {"system": "case40"}, "case39"),
        (None, {"total_inertia": 0}, "total_inertia"),
    ],
)
def test_what_cannot_be_fitted_gets_a_message(data, arguments, message):
    with pytest.raises(InputError, match=message):
        identify(data, **arguments)


def test_known_graph_bounds_the_edges_and_may_hold_hidden_nodes():
    graph = pd.DataFrame(
        [(f"x{source}", f"x{target}") for target, source in np.argwhere(BED.truth)], columns=["From", "To"]
    )
    whole, partial = identify(table(VALUES), graph=graph), identify(table(VALUES[:, :7]), graph=graph)
    assert (whole.estimator, partial.estimator) == ("least_squares", "em")
    np.testing.assert_array_equal(whole.model.transition != 0, BED.truth != 0)
    assert [partial.model.states[state] for state in np.flatnonzero(~partial.model.observed)] == ["x7"]


@pytest.mark.parametrize("gains", [[1.0], [1.0, -0.5, 2.0]])
def test_mode_has_its_frequency_damping_and_shape(gains):
    wave = resonance(0.7, 0.05)
    noise = 0.1 * wave.std() * np.random.default_rng(1).standard_normal((len(wave), len(gains)))
    found = identify(table(np.outer(wave, gains) + noise, np.arange(len(wave)) / 30))
    mode, shape = found.modes.iloc[0], found.shapes.query("mode == 1")
    assert mode["frequency_hz"] == pytest.approx(0.7, abs=0.01)
    assert mode["damping_ratio"] == pytest.approx(0.05, abs=0.01)
    signed = shape["rms"] * np.cos(np.radians(shape["phase_deg"] - shape["phase_deg"].iloc[0]))
    np.testing.assert_allclose(signed, wave.std() * np.array(gains), rtol=0.1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda wave, time: wave * (1 + time / 100), "variance changes"),
        (lambda wave, time: wave + 100 * (time > 170), "burst or a step"),
        (lambda wave, time: wave + wave.std() * np.sin(2 * np.pi * 1.9 * time), "1.9 Hz oscillation is forced"),
    ],
)
def test_record_that_is_not_stationary_gets_no_damping(change, reason):
    time = np.arange(9000) / 30
    found = identify(table(change(resonance(0.7, 0.05, 9000), time)[:, None], time))
    assert not found.model.stationary
    assert reason in found.model.notes[-1]
    assert len(found.modes)
    assert "damping_ratio" not in found.modes


def test_a_change_of_damping_is_not_stationary():
    wave = np.append(resonance(0.7, 0.1, 18_000), resonance(0.7, 0.02, 18_000))
    assert not identify(table(wave[:, None], np.arange(len(wave)) / 30)).model.stationary


def test_a_change_of_graph_is_not_stationary():
    model = identify(table(np.vstack([VALUES[:1500], VarBed(8, seed=4).record(1500).values]))).model
    assert "coupling between channels changes" in model.notes[-1]


def test_noise_free_ringdown_ranks_its_modes_by_size():
    time = TIME[:600]
    ringing = np.exp(-time / 20)[:, None] * np.column_stack(
        [np.sin(4 * time), np.cos(4 * time), np.sin(9 * time), np.cos(9 * time)]
    )
    modes = identify(
        table(ringing @ (np.eye(4) + np.array([[0], [0], [3], [3]]) * np.ones(4) + np.diag([0, 0, 3, -3])), time)
    ).modes
    np.testing.assert_allclose(modes["frequency_hz"], np.array([9, 4]) / (2 * np.pi), rtol=1e-3)


@pytest.fixture(scope="module")
def grid():
    bed = SwingBed(read_case(CASE))
    series = bed.record(120).series
    return bed, series.time, series.values[:, :4], series.values[:, 4:]


FORMS = {
    "radians": ("{} angle (rad)", "{} frequency (rad/s)", lambda angle, speed, time: (angle, speed)),
    "wrapped degrees and hertz": (
        "Bus {} angle (deg)",
        "Bus {} frequency (Hz)",
        lambda angle, speed, time: ((np.degrees(angle) + 7.2 * time + 180) % 360 - 180, 60.02 + speed / (2 * np.pi)),
    ),
    "per unit of 50 Hz": ("{} angle", "{} frequency", lambda angle, speed, time: (angle, 1 + speed / (100 * np.pi))),
    "deviation in no stated unit": (
        "{} angle",
        "{} frequency",
        lambda angle, speed, time: (angle, speed / (2 * np.pi)),
    ),
    "relative to one bus": ("{} angle", "{} frequency", lambda angle, speed, time: (angle - angle[:, 1:2], speed)),
}


@pytest.mark.parametrize("network", [CASE, None])
@pytest.mark.parametrize("form", FORMS)
def test_grid_is_the_same_in_any_units(grid, form, network):
    (bed, time, angles, speeds), (*headers, convert) = grid, FORMS[form]
    columns = [header.format(bus) for header in headers for bus in bed.graph.buses]
    data = pd.DataFrame(np.hstack(convert(angles, speeds, time[:, None])), columns=columns).assign(time=time)
    found = identify(data, network=network, estimator="l0", total_inertia=bed.truth.inertia.sum())
    values = found.parameters.groupby("kind")["value"]
    assert set(found.parameters["scale"]) == {"absolute"}
    np.testing.assert_allclose(values.get_group("inertia"), bed.truth.inertia, rtol=0.08)
    np.testing.assert_allclose(np.sort(found.edges["weight"]), np.sort(bed.truth.susceptance), rtol=0.08)


def test_currents_angles_are_unwrapped(grid):
    _, time, angles, _ = grid
    degrees = (np.degrees(angles) + 7.2 * time[:, None] + [0, 0, 90, 200] + 180) % 360 - 180
    columns = [f"{pmu} {kind} angle (deg)" for kind in ("voltage", "current") for pmu in "AB"]
    assert identify(pd.DataFrame(degrees, columns=columns).assign(time=time)).model.stationary
