"""The paper's Fig. 9: how well five classifiers name events from each source of data."""

from pathlib import Path

import numpy as np
import pandas as pd

from hdem_cli.experiments.bootstrap import mean_interval
from hdem_cli.experiments.classify import CLASSIFIERS, SOURCES
from hdem_cli.report import style

SETTING = ["system", "method", "snr"]
PER_ROW = ["seed", "source", "classifier", "event", "kind", "correct"]
CLASSIFIER_LABELS = dict(zip(CLASSIFIERS, ("KNN", "Bayes", "Tree", "Logistic", "SVM"), strict=True))
SOURCE_LABELS = dict(zip(SOURCES, ("PMU", "SCADA", "Merged"), strict=True))
SOURCE_COLOURS = dict(zip(SOURCES, (style.SKY, style.ORANGE, style.BLUE), strict=True))


def accuracy_table(results: pd.DataFrame) -> pd.DataFrame:
    """Per cent of events named right: a row for each setting and source, a column for each classifier."""
    rows = []
    for labels, setting in _settings(results):
        accuracy = 100 * setting.pivot_table("correct", "source", "classifier").loc[list(SOURCES), list(CLASSIFIERS)]
        for source, row in accuracy.iterrows():
            rows.append(labels | {"source": source} | row.to_dict() | {"mean": row.mean()})
    return pd.DataFrame(rows)


def draw_classification(results: pd.DataFrame, stem: Path) -> None:
    """A panel for each system, method and noise level. Whiskers are 95% bootstrap intervals over events and seeds."""
    settings = _settings(results)
    columns = min(2, len(settings))
    rows = -(-len(settings) // columns)
    with style.figure(stem, width=style.PAGE if columns > 1 else style.COLUMN, height=0.3 + 2.1 * rows) as drawn:
        panels = drawn.subplots(rows, columns, sharey=True, squeeze=False)
        for axes, (labels, setting) in zip(panels.flat, settings, strict=False):
            places = np.arange(len(CLASSIFIERS))
            for offset, source in zip((-0.26, 0, 0.26), SOURCES, strict=True):
                chosen = setting[setting.source == source]
                mean, low, high = np.transpose([_interval(chosen[chosen.classifier == name]) for name in CLASSIFIERS])
                axes.bar(places + offset, mean, 0.25, color=SOURCE_COLOURS[source], label=SOURCE_LABELS[source])
                axes.vlines(places + offset, low, high, color=style.BLACK, linewidth=0.7)
            chance = 100 * setting.kind.value_counts(normalize=True).max()
            axes.axhline(chance, color=style.BLACK, linewidth=0.7, linestyle=":", label="Chance")
            axes.set_xticks(places, CLASSIFIER_LABELS.values())
            axes.set(ylim=(0, 100), title=_title(labels))
            axes.grid(axis="x", visible=False)
        for axes in panels.flat[len(settings) :]:
            axes.remove()
        for axes in panels[:, 0]:
            axes.set_ylabel("Events named right (%)")
        handles, names = panels[0, 0].get_legend_handles_labels()
        drawn.legend(
            handles[1:] + handles[:1],
            names[1:] + names[:1],
            loc="outside upper center",
            ncols=4,
            columnspacing=1,
            handlelength=1.4,
        )


def _settings(results: pd.DataFrame) -> list[tuple[dict[str, str], pd.DataFrame]]:
    """Split by system, method and noise, and by any other condition that varies for one method."""
    conditions = results.columns.difference([*SETTING, *PER_ROW])
    varied = [key for key in conditions if results.groupby("method")[key].nunique().max() > 1]
    ordered = results.sort_values(
        [*SETTING, *varied], ascending=[True, True, False] + [True] * len(varied), na_position="first"
    )
    settings = []
    for (system, method, snr, *others), rows in ordered.groupby([*SETTING, *varied], dropna=False, sort=False):
        labels = {"system": system, "method": method, "snr": "clean" if np.isnan(snr) else f"{snr:g} dB"}
        settings.append(
            (
                labels | {key: "" if pd.isna(value) else str(value) for key, value in zip(varied, others, strict=True)},
                rows,
            )
        )
    return settings


def _title(labels: dict[str, str]) -> str:
    others = [f"{key}={value}" for key, value in labels.items() if key not in SETTING and value]
    heading = f"{Path(labels['system']).name}, {labels['snr']}, merged by {labels['method']}"
    return style.literal("\n".join([heading, *others]))


def _interval(results: pd.DataFrame) -> tuple[float, float, float]:
    return mean_interval(100 * results.pivot_table("correct", "seed", "event").to_numpy())
