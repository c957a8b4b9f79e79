"""One experiment: withhold, fit, score, and write the results."""

import platform
import time
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.experiment import FITS, Outcome, run_method
from hdem_cli.experiments.metrics import Metrics
from hdem_cli.experiments.score import Truth
from hdem_cli.experiments.system import System
from hdem_cli.experiments.withhold import Sensors, withhold
from hdem_cli.settings import method_settings, require, require_choice

PLACEMENTS = ("random", "greedy")
CONDITIONS = ("penetration", "placement", "scada_period", "scan_phase", "fit")


def run_experiment(settings: Mapping[str, Any], folder: Path) -> Metrics:
    """`settings` are those of conf/run.yaml."""
    started = time.perf_counter()
    _check(settings)
    sensors = Sensors(*(settings[key] for key in ("penetration", "snr", "scada_period", "scan_phase", "seed")))
    described = method_settings(settings)
    method, label, system = resources.build(described), str(settings["label"]), load_system(settings["system"])
    if described["_target_"].startswith("hdem_cli.recovery.network"):
        system.require_network("method=network")

    # One thread, so that a run gives the same numbers alone and among a sweep's workers.
    with threadpool_limits(1), tqdm(desc=label, unit=" fits", leave=False, disable=None) as progress:
        sites = None
        if settings["placement"] == "greedy":
            sites = system.greedy_sites(sensors.pmu_count(len(system.event_set.buses)))
        truth = Truth(system.event_set, withhold(system.event_set, sensors, sites))
        if isinstance(described.get("iterations"), int):
            groups = 1 if settings["fit"] == "pooled" else len(system.event_set.events)
            progress.reset(groups * (described["iterations"] + 1))
        outcome = run_method(method, truth, settings["fit"], system.network, on_progress=progress.update)
    if not np.isfinite(outcome.mse_by_iteration).all():
        raise InputError(f"method={label} predicted values that are not finite; check its settings")

    metrics = Metrics(
        label=label,
        seed=sensors.seed,
        snr=sensors.snr,
        conditions={"system": system.name} | {key: settings[key] for key in CONDITIONS},
        method=described,
        **_errors(truth, outcome),
        pmu_buses=list(truth.withheld.measurements.pmu.channels),
        warnings=list(dict.fromkeys(line for fitted, at in outcome.fits if at == 0 for line in fitted.learnt.warnings)),
        seconds=round(time.perf_counter() - started, 3),
        fit_seconds=round(outcome.fit_seconds, 3),
        versions={"python": platform.python_version()} | {name: version(name) for name in ("hdem", "numpy", "torch")},
    )
    if settings["figures"]:
        from hdem_cli.report.run_figures import draw_run

        draw_run(metrics, truth, outcome, folder)
    # Last, so that a folder with metrics is a finished run.
    metrics.write(folder)
    return metrics


def load_system(described: Mapping[str, Any]) -> System:
    events, network = described.get("events"), described.get("network")
    require("system.events", events, events not in (None, ""), "the file of an event set")
    return System(str(events), None if network is None else str(network))


def summary(metrics: Metrics) -> str:
    noise = "clean" if metrics.snr is None else f"{metrics.snr:g} dB"
    system, pmus = metrics.conditions["system"], len(metrics.pmu_buses)
    rows = {"MSE": metrics.mse}
    rows |= {f"  {kind.replace('_', ' ')}": mse for kind, mse in metrics.mse_by_kind.items()}
    rows |= {"RMSE (pu)": metrics.rmse_pu, "seconds": metrics.seconds}
    width = max(map(len, rows)) + 2
    lines = [f"{metrics.label} on {system}: {pmus} PMUs, {noise}, seed {metrics.seed}", ""]
    lines += [f"{name:<{width}}{value:.3g}" for name, value in rows.items()]
    return "\n".join(lines + [f"warning: {warning}" for warning in metrics.warnings])


def _check(settings: Mapping[str, Any]) -> None:
    require_choice("fit", settings["fit"], FITS)
    require_choice("placement", settings["placement"], PLACEMENTS)
    require("figures", settings["figures"], isinstance(settings["figures"], bool), "true or false")


def _errors(truth: Truth, outcome: Outcome) -> dict[str, Any]:
    by_event, kinds = truth.mse(outcome.squared_errors), truth.event_set.kinds
    return {
        "mse": outcome.mse_by_iteration[-1],
        "rmse_pu": truth.rmse_pu(outcome.squared_errors),
        "mse_by_kind": {str(kind): float(by_event[kinds == kind].mean()) for kind in np.unique(kinds)},
        "mse_by_iteration": outcome.mse_by_iteration,
        "mse_by_event": by_event.tolist(),
        "event_kinds": kinds.tolist(),
    }
