import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hdem_cli import resources
from hdem_cli.commands.cli import main
from hdem_cli.errors import InputError
from hdem_cli.experiments.classify import classify_events, cross_validate, describe, draw_splits
from hdem_cli.experiments.event_set import EventSet, write_event_set
from hdem_cli.experiments.withhold import Sensors
from hdem_cli.grid.event import Event
from hdem_cli.report.classification import accuracy_table
from hdem_cli.workflows.classify import read_classifications


def blinks_and_calm():
    """Half the events dip at every bus for two frames, just before a scan; nothing happens in the others."""
    vm = 1 + 1e-4 * np.random.default_rng(0).standard_normal((24, 60, 10))
    vm[::2, 26:28] -= 0.3
    events = tuple(Event(kind, 0.46) for kind in ["blink", "calm"] * 12)
    return EventSet(vm, tuple(map(str, range(1, 11))), 60.0, "toy", events)


def test_a_dip_between_scans_shows_to_pmus_and_in_merged_data_but_not_to_scada():
    sensors = Sensors(0.2, None, 1 / 6, "onset", 0)
    results = classify_events(blinks_and_calm(), sensors, resources.load("method", "interp"), folds=3, repeats=1)
    accuracy = results.groupby("source").correct.mean()
    assert min(accuracy.pmu, accuracy.merged) > 0.9
    assert accuracy.scada < 0.7


def test_cross_validation_agrees_with_scikit_learns_and_scales_inside_each_fold():
    rng = np.random.default_rng(0)
    kinds = np.repeat(["a", "b", "c"], 10)
    features = rng.standard_cauchy((30, 4)) * [1, 10, 100, 1000] + (kinds == "a")[:, None]
    splits = draw_splits(kinds, folds=3, repeats=2, seed=0)
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    repeats = [cross_val_predict(pipeline, features, kinds, cv=part) == kinds for part in (splits[:3], splits[3:])]
    correct = cross_validate(features, kinds, splits)
    np.testing.assert_array_equal(correct["knn"], np.mean(repeats, axis=0))
    assert correct["decision_tree"].mean() < 0.6  # a tree tested on its training events would score 1


def test_features_ignore_the_order_of_buses_and_their_levels():
    record = np.random.default_rng(0).normal(1, 0.01, (40, 5))
    np.testing.assert_allclose(describe(record[:, ::-1] + np.arange(5)), describe(record), atol=1e-9)


@pytest.mark.parametrize(("kinds", "message"), [("aaaa", "two or more kinds"), ("aaabbb", "folds=5 .* from 2 to 3")])
def test_too_few_events_are_refused(kinds, message):
    with pytest.raises(InputError, match=message):
        draw_splits(np.array(list(kinds)), folds=5, repeats=1, seed=0)


def test_the_command_writes_results_that_stay_apart_by_condition(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_event_set(tmp_path / "toy.h5", blinks_and_calm())
    words = ["classify", "system.events=toy.h5", "method=interp", "seed=0", "folds=2", "repeats=1"]
    main([*words, "penetration=0.2", "hydra.run.dir=runs/few"])
    main([*words, "penetration=0.5", "snr=25", "figures=false"])
    assert "merged" in capsys.readouterr().out
    assert (tmp_path / "runs/few/accuracy.png").stat().st_size > 10_000

    table = accuracy_table(read_classifications(tmp_path))
    pmu = table[table.source == "pmu"]
    assert list(zip(pmu.snr, pmu.penetration, strict=True)) == [("clean", "0.2"), ("25 dB", "0.2"), ("25 dB", "0.5")]
    assert (pmu["mean"] > 90).all()
