"""Naming each event's kind from PMU, SCADA or merged data, with the same features and folds for all three."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.experiments.event_set import EventSet
from hdem_cli.experiments.score import Truth
from hdem_cli.experiments.withhold import Sensors, Withheld, withhold
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.interface import Method
from hdem_cli.settings import require_whole

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network

SOURCES = ("pmu", "scada", "merged")
CLASSIFIERS = ("knn", "naive_bayes", "decision_tree", "logistic", "svm")
BEFORE, AFTER = 0.05, 0.3  # the shares of a record that give its level before and after the event
SMALL_CHANGE = 1e-3  # pu; features are linear below it and logarithmic above, as faults are 100 times deeper than trips
NEIGHBOURS = 5


def classify_events(
    event_set: EventSet,
    sensors: Sensors,
    method: Method,
    folds: int = 5,
    repeats: int = 5,
    network: "Network | None" = None,
) -> pd.DataFrame:
    """A row for each source, classifier and event; `correct` is the share of repeats that named its kind."""
    kinds = event_set.kinds
    splits = draw_splits(kinds, folds, repeats, sensors.seed)
    withheld = withhold(event_set, sensors)
    # The method sees every event's measurements but no label, so one fit serves all the folds.
    fitted, truth = method.fit(withheld.measurements, network), Truth(event_set, withheld)
    pmu, scada = _readings_by_event(withheld)
    # The method's own output at every frame: splicing the scans back in adds spikes, and classifies worse.
    merged = (truth.recovered(fitted, event) for event in range(len(kinds)))
    records: dict[str, Iterable[Array]] = {"pmu": pmu, "scada": scada, "merged": merged}
    tables = []
    for source in SOURCES:
        features = np.array([describe(record) for record in records[source]])
        for classifier, correct in cross_validate(features, kinds, splits).items():
            labels = {"snr": np.nan if sensors.snr is None else sensors.snr, "seed": sensors.seed}
            results = {"event": np.arange(len(kinds)), "kind": kinds, "correct": correct}
            tables.append(pd.DataFrame(labels | {"source": source, "classifier": classifier} | results))
    return pd.concat(tables, ignore_index=True)


def describe(record: Array) -> Array:
    """Features of one event's (samples, buses) that do not depend on the rate, or on which bus is which."""
    before, after = (max(1, round(share * len(record))) for share in (BEFORE, AFTER))
    change = record - record[:before].mean(axis=0)
    steps = np.diff(change, axis=0, prepend=change[:1])
    by_bus = [
        change.min(axis=0),
        change.max(axis=0),
        change[-after:].mean(axis=0),
        change[-after:].std(axis=0),
        steps.min(axis=0),
        steps.max(axis=0),
    ]
    return np.arcsinh(np.quantile(by_bus, [0, 0.5, 1], axis=1).ravel() / SMALL_CHANGE)


def draw_splits(kinds: Array, folds: int, repeats: int, seed: int) -> list[tuple[Array, Array]]:
    """The training and test events of each fold of each repeat, with the kinds in equal shares."""
    from sklearn.model_selection import RepeatedStratifiedKFold

    counts = Counter(kinds.tolist())
    if len(counts) < 2 or min(counts.values()) < 2:
        found = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        raise InputError(f"classifying needs two or more kinds with two or more events each; this set has {found}")
    require_whole("folds", folds, 2, min(counts.values()))
    require_whole("repeats", repeats, 1, 1000)
    return list(RepeatedStratifiedKFold(n_splits=folds, n_repeats=repeats, random_state=seed).split(kinds, kinds))


def cross_validate(features: Array, kinds: Array, splits: list[tuple[Array, Array]]) -> dict[str, Array]:
    """By classifier, the share of its tests that each event passed."""
    import sklearn

    labels = np.unique(kinds, return_inverse=True)[1]
    passed = {name: np.zeros(len(kinds)) for name in CLASSIFIERS}
    if not np.isfinite(features).all():
        raise InputError("the method's prediction has missing or infinite values, so it cannot be classified")
    # At this size scikit-learn's checks cost more than its fits.
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for train, test in splits:
            spread = features[train].std(axis=0)
            scaled = (features - features[train].mean(axis=0)) / np.where(spread > 0, spread, 1)
            for name, build in _classifiers(len(train)).items():
                passed[name][test] += build().fit(scaled[train], labels[train]).predict(scaled[test]) == labels[test]
    tests = np.bincount(np.concatenate([test for _, test in splits]))
    return {name: count / tests for name, count in passed.items()}


def _classifiers(training_events: int) -> dict[str, Callable[[], Any]]:
    """scikit-learn's defaults: 45 events are too few to tune on as well."""
    from sklearn import linear_model, naive_bayes, neighbors, svm, tree

    return {
        "knn": lambda: neighbors.KNeighborsClassifier(min(NEIGHBOURS, training_events), algorithm="kd_tree"),
        "naive_bayes": naive_bayes.GaussianNB,
        "decision_tree": lambda: tree.DecisionTreeClassifier(random_state=0),
        "logistic": lambda: linear_model.LogisticRegression(max_iter=1000),
        "svm": svm.SVC,
    }


def _readings_by_event(withheld: Withheld) -> tuple[list[Array], list[Array]]:
    pmu, scada = withheld.measurements.pmu, withheld.measurements.scada
    scans = scada.value.reshape(len(scada.channels), -1).T
    return [pmu.values[record] for record in pmu.records], np.split(scans, withheld.scanned.sum(axis=1).cumsum()[:-1])
