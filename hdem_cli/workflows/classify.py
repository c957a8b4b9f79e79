"""Event identification over noise levels and seeds, and its table and figure."""

import json
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.classify import classify_events
from hdem_cli.experiments.withhold import Sensors
from hdem_cli.measurements.side_tables import write_table
from hdem_cli.report.classification import accuracy_table, draw_classification
from hdem_cli.settings import method_settings, require
from hdem_cli.storage import write_text
from hdem_cli.workflows.run import load_system

RESULTS_FILE = "classification.json"
FORMAT_VERSION = 1
CONDITIONS = ("penetration", "scada_period", "scan_phase", "folds", "repeats")


def classify(settings: Mapping[str, Any], folder: Path) -> str:
    """`settings` are those of conf/classify.yaml. Returns the table of accuracies as text."""
    require("figures", settings["figures"], isinstance(settings["figures"], bool), "true or false")
    draws = [
        Sensors(settings["penetration"], snr, settings["scada_period"], settings["scan_phase"], seed)
        for snr, seed in product(_listed(settings, "snr"), _listed(settings, "seed"))
    ]
    system = load_system(settings["system"])
    tables = []
    with threadpool_limits(1):
        for sensors in tqdm(draws, "classifying", unit="draw", leave=False, disable=None):
            described = method_settings({**settings, "seed": sensors.seed})
            method, folds, repeats = resources.build(described), settings["folds"], settings["repeats"]
            tables.append(classify_events(system.event_set, sensors, method, folds, repeats, system.network))
    conditions = (
        {"system": system.name, "method": str(settings["label"])}
        | {key: settings[key] for key in CONDITIONS}
        | {f"method.{key}": str(value) for key, value in described.items() if key not in ("_target_", "seed")}
    )
    results = pd.concat(tables, ignore_index=True)
    text = _report(results.assign(**conditions), folder, settings["figures"])
    columns = results.astype(object).where(results.notna(), None).to_dict("list")
    stored = {"format_version": FORMAT_VERSION, "conditions": conditions, "results": columns}
    write_text(folder / RESULTS_FILE, json.dumps(stored) + "\n")
    return text


def report_classifications(folder: Path) -> str:
    """One table and figure for every run under `folder`."""
    return _report(read_classifications(folder), folder, figures=True)


def read_classifications(folder: Path) -> pd.DataFrame:
    """The rows of `classify_events` from every run under `folder`, with a column for each of the run's conditions."""
    tables = []
    for path in sorted(folder.rglob(RESULTS_FILE)):
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            if (found := stored["format_version"]) <= FORMAT_VERSION:
                tables.append(pd.DataFrame(stored["results"]).astype({"snr": float}).assign(**stored["conditions"]))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged; delete its folder and run it again") from error
        if found > FORMAT_VERSION:
            raise InputError(f"{path} has format version {found}; upgrade hdem to open it")
    if not tables:
        raise InputError(f"{folder} holds no {RESULTS_FILE}; run hdem classify first")
    return pd.concat(tables, ignore_index=True)


def _report(results: pd.DataFrame, folder: Path, figures: bool) -> str:
    table = accuracy_table(results)
    write_table(folder / "accuracy.csv", table.round(2))
    if figures:
        draw_classification(results, folder / "accuracy")
    return "Events named right (%)\n\n" + table.to_string(index=False, float_format="{:.1f}".format)


def _listed(settings: Mapping[str, Any], key: str) -> list[Any]:
    given = settings[key]
    values = given if isinstance(given, list) else [given]
    require(key, given, len(values) == len(set(map(str, values))) > 0, "one value, or a list of different ones")
    return values
