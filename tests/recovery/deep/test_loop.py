import numpy as np
import pytest
import torch

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.measurements.types import Measurements, Readings, Series
from hdem_cli.recovery.deep.network import Perceptron
from hdem_cli.recovery.deep.training import Examples, Trainer

FRAMES = 3_000
EVERY_FRAME = slice(0, FRAMES)
SHORT = {"first_steps": 20, "iterations": 3, "steps": 10}


def measure(relation, noise=0.0):
    """One SCADA bus, a function of one PMU's white noise."""
    rng = np.random.default_rng(0)
    time, pmu = np.arange(FRAMES) / 60, rng.standard_normal(FRAMES)
    truth, scans = relation(pmu), np.arange(2, FRAMES, 5)
    scada = Readings(time[scans], 0 * scans, truth[scans] + noise * rng.standard_normal(len(scans)), ("s",))
    return Measurements(Series(time, pmu[:, None], ("p",), 60), scada), truth


def error(name, measurements, truth, **settings):
    recovered = resources.load("method", name, **settings).fit(measurements).predict(EVERY_FRAME).mean[:, 1]
    return np.mean((recovered - truth) ** 2) / truth.var()


def test_a_lag_needs_the_window():
    lagged = measure(lambda pmu: np.roll(pmu, 3))
    assert error("em1", *lagged) < 0.05
    assert error("em0", *lagged) > 0.9


@pytest.mark.parametrize("net", ["plain", "centred"])
def test_a_bend_needs_the_hidden_layer(net):
    bent = measure(np.abs)
    assert error("dnn", *bent, net=net, centred_penalty=0.01) < 0.1
    assert error("em_lr", *bent, net=net) > 0.9


@pytest.mark.parametrize("table_values", [8_000_000, 5_000])
def test_double_finds_the_sensor_noise_in_the_bus_s_unit(monkeypatch, table_values):
    monkeypatch.setattr("hdem_cli.recovery.deep.loop.TABLE_VALUES", table_values)
    measurements, _ = measure(lambda pmu: 345 + 4 * pmu, noise=1.0)
    assert resources.load("method", "double").fit(measurements).learnt.noise["s"] == pytest.approx(1.0, rel=0.15)


def test_each_iteration_hands_over_a_fit_that_later_training_leaves_alone():
    measurements, handed = measure(np.abs)[0], []
    method = resources.load("method", "em1", **SHORT)
    final = method.fit(measurements, on_iteration=lambda fit: handed.append((fit, fit.predict(EVERY_FRAME).mean)))
    assert len(handed) == 4
    assert handed[-1][0] is final
    for fit, at_the_time in handed:
        np.testing.assert_array_equal(fit.predict(EVERY_FRAME).mean, at_the_time)


def test_heavy_predictions_hold_the_network_near_its_first_fit():
    bent = measure(np.abs)
    settings = {"window": 1, "first_steps": 3, "iterations": 2, "steps": 60}
    assert error("em1", *bent, **settings, prediction_weight=100) > 5 * error(
        "em1", *bent, **settings, prediction_weight=0
    )


def test_uneven_batches_minimise_the_plain_mean_squared_error():
    rng = np.random.default_rng(0)
    inputs = rng.standard_t(2, (400, 1, 1)).astype(np.float32)
    targets = np.tanh(inputs[:, 0])
    targets[::3] = np.nan
    network = Perceptron(1, [1, 1], penalty=0, focus=0, rng=rng)
    Trainer(network, 0.01, 400, 64, rng).train([Examples(inputs, targets, 1.0)], 400)
    known = ~np.isnan(targets[:, 0])
    least_squares = np.polyfit(inputs[known, 0, 0], targets[known, 0], 1)
    np.testing.assert_allclose([weight.item() for weight in network.layers[0]], least_squares, atol=0.015)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_missing_gpu_is_named():
    with pytest.raises(InputError, match="device=cuda is not allowed"):
        resources.load("method", "dnn", device="cuda").fit(measure(np.abs)[0])
