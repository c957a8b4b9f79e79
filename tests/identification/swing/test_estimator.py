"""The `swing` estimator against its test bed's truth, and on awkward input."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.swing_bed import CASES, SwingBed
from hdem_cli.experiments.swing_score import score_swing
from hdem_cli.experiments.swing_studies import estimation
from hdem_cli.grid.case import read_case
from hdem_cli.identification.interface import BusChannels, Structure

SMALL = read_case(Path(__file__).parents[1] / "triangle.m")


def fit(series, structure, **settings):
    return resources.load("estimator", "swing", **settings).fit(series, structure)


def rewired(source, target):
    return replace(SMALL, branches=replace(SMALL.branches, source=np.array(source), target=np.array(target)))


@pytest.mark.parametrize(
    ("bed", "limits"), [("drifting", (1, 6, 0.7)), ("hard_lossy", (3, 10, 3)), ("200bus", (2, 6, 1.5))]
)
def test_accuracy_and_coverage(bed, limits):
    [scores] = estimation(bed, seed=0)
    assert np.less([scores[f"{kind}_error"] for kind in ("inertia", "damping", "susceptance")], limits).all()
    assert scores["injection_error"] < (12 if bed == "hard_lossy" else 10)
    assert scores["coverage"] > 0.88
    assert scores["converged"]


def test_total_inertia_sets_the_scale_and_injections_have_honest_intervals():
    bed = SwingBed(SMALL, drift=0.05, rate=30)
    recording, total = bed.record(600), bed.truth.inertia.sum()
    model = fit(recording.series, bed.structure, total_inertia=total)
    assert not model.parameters.are_ratios
    assert np.allclose(model.edges.weight, bed.truth.susceptance, rtol=0.05)
    assert np.allclose(model.sensor_noise**0.5, np.repeat([1e-4, 3e-3], 4), rtol=0.2)
    true = recording.injections[np.searchsorted(recording.series.time, model.injections.time)]
    assert 0.9 < np.mean(np.abs(model.injections.value - true) < model.injections.half_width) < 0.995


def test_twin_hidden_buses_are_undetermined_and_their_intervals_hold_both():
    network = read_case(CASES["case39"])
    source, target = network.branches.source.copy(), network.branches.target
    source[target == 35] = 21  # generators 35 and 36 now both hang from bus 22
    bed = SwingBed(replace(network, branches=replace(network.branches, source=source)))
    places, is_twin = bed.structure.bus_channels, np.isin(bed.graph.buses, ["35", "36"])
    places = BusChannels(places.buses, *np.where(is_twin, -1, [places.angle, places.frequency]))
    structure = Structure(network=bed.network, bus_channels=places)
    model = fit(bed.record(300).series, structure, total_inertia=bed.truth.inertia.sum())
    table, twins = model.parameters, bed.truth.inertia[is_twin]
    assert np.array_equal(table.determined[:39], ~is_twin)
    assert table.lower[34] < twins.min() < twins.max() < table.upper[34]
    assert "The data does not determine the inertia of 35, 36." in model.notes


def test_channels_at_the_wrong_buses_determine_nothing():
    bed = SwingBed(SMALL)
    series = bed.record(120).series
    model = fit(replace(series, values=series.values[:, [3, 1, 2, 0, 7, 5, 6, 4]]), bed.structure, most_steps=20)
    assert not model.parameters.determined.any()
    assert "does not fit" in model.notes[0]


def test_gaps_records_and_a_failing_channel():
    bed = SwingBed(SMALL, seed=2)
    recording = bed.record(600)
    series = recording.series
    series.values[3000:3500, 1] = series.values[9000:9100] = series.values[:20_000, 7] = np.nan
    kept = series.time % 100 < 80
    model = fit(replace(series, time=series.time[kept], values=series.values[kept]), bed.structure)
    assert "4 frequency" in model.notes[0]
    assert "4 frequency" not in model.channels
    assert 420 < model.chosen["seconds_used"] < 470
    assert score_swing(bed, recording, model)["susceptance_error"] < 2


def test_only_the_island_with_most_pmus_is_fitted():
    bed = SwingBed(SMALL)
    apart = replace(bed.structure, network=rewired([0, 1, 0, 0], [1, 2, 2, 2]))
    model = fit(bed.record(30).series, apart, most_steps=3)
    assert model.bus_channels.buses == ("1", "2", "3")
    assert not model.converged
    assert any("several islands" in note for note in model.notes)


def test_refusals_name_their_cause():
    bed = SwingBed(read_case(CASES["case39"]))
    series, structure = bed.record(15).series, bed.structure
    no_angles = replace(structure.bus_channels, angle=np.full(39, -1))
    for message, arguments in {
        "needs 20 s of data": (series, structure),
        "network=": (series, replace(structure, network=None)),
        "angle at two or more": (series, replace(structure, bus_channels=no_angles)),
        "10 frames a second": (replace(series, time=series.time * 60, rate=1), structure),
    }.items():
        with pytest.raises(InputError, match=message):
            fit(*arguments)
