"""What every estimator in conf/estimator must do."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.swing_bed import SwingBed
from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.grid.case import read_case
from hdem_cli.identification.interface import Structure
from hdem_cli.identification.model_file import read_model, write_model

pytestmark = pytest.mark.parametrize("name", resources.choices("estimator"))


@cache
def problem(name):
    if name == "swing":
        bed = SwingBed(read_case(Path(__file__).parent / "triangle.m"))
        return bed.record(60).series, bed.structure
    bed = VarBed(8, seed=2, hubs=1)
    return bed.record(1500), Structure(bed.graph)


def fit(name, **changes):
    series, structure = problem(name)
    return resources.load("estimator", name).fit(replace(series, **changes), structure)


fitted = cache(fit)


def test_model_is_whole_and_finite(name):
    model, (series, _) = fitted(name), problem(name)
    states, channels = len(model.states), len(series.channels)
    assert model.channels == series.channels
    assert model.converged
    assert model.step * series.rate == pytest.approx(round(model.step * series.rate))
    shapes = {"transition": (states, states), "process_noise": (states, states), "observation": (channels, states)}
    for field, shape in (shapes | {"sensor_noise": (channels,), "level": (channels,)}).items():
        assert getattr(model, field).shape == shape
        assert np.isfinite(getattr(model, field)).all()
    assert np.linalg.eigvalsh(model.process_noise)[0] > -1e-12
    assert np.abs(np.linalg.eigvals(model.transition)).max() < 1 + 1e-9
    assert len(model.edges.source) == len(model.edges.target) == len(model.edges.weight) > 0


def test_fit_is_repeatable_and_leaves_the_series_alone(name):
    values = problem(name)[0].values.copy()
    values.flags.writeable = False
    np.testing.assert_array_equal(fit(name, values=values).transition, fitted(name).transition)


def test_gaps_change_little(name):
    values = problem(name)[0].values.copy()
    values[300:320], values[700, 1] = np.nan, np.nan
    assert np.abs(np.abs(fit(name, values=values).transition) - np.abs(fitted(name).transition)).mean() < 0.02


def test_a_few_frames_get_a_message(name):
    series = problem(name)[0]
    with pytest.raises(InputError):
        fit(name, time=series.time[:12], values=series.values[:12])


def test_file_holds_the_whole_model(name, tmp_path):
    def plain(item):
        return {key: plain(value) for key, value in vars(item).items()} if hasattr(item, "__dict__") else item

    write_model(tmp_path / "model.h5", fitted(name))
    np.testing.assert_equal(plain(read_model(tmp_path / "model.h5")), plain(fitted(name)))


def test_a_bad_setting_is_named(name):
    with pytest.raises(InputError, match="drift_period"):
        resources.load("estimator", name, drift_period=-1)
