"""Watching new data against a model: a user's files, or a test bed in which something goes wrong."""

from pathlib import Path
from typing import Any

from hdem_cli.errors import InputError
from hdem_cli.experiments.anomaly_trial import AnomalyTrial
from hdem_cli.experiments.swing_bed import CASES
from hdem_cli.identification.channels import as_model_reads
from hdem_cli.identification.interface import Model
from hdem_cli.identification.model_file import read_model
from hdem_cli.identification.monitor.alarms import Watcher
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.series import read_series
from hdem_cli.settings import require_choice, require_number
from hdem_cli.workflows.defaults import command_defaults
from hdem_cli.workflows.identified import Identified
from hdem_cli.workflows.monitored import Monitored

_BED_KEYS = ("system", "network", "hidden", "anomaly", "where", "size", "duration", "seed")
_MOSTLY, _COVERED, _NOTABLY = 0.5, 0.9, 1.5


def monitor(
    model: str | Path | Model | Identified | None = None,
    data: Any = None,
    *,
    reference: Any = None,
    channels: Any = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    **settings: Any,
) -> Monitored:
    """Watch `data`, a path or a DataFrame, against `model`. With neither, run a test bed.

    The arguments are the keys of `hdem monitor`.
    """
    config = command_defaults("monitor")
    usual = {key: config[key] for key in ("false_alarms", "window", *_BED_KEYS)}
    if unknown := [key for key in settings if key not in usual]:
        raise InputError(f"{unknown[0]} is not a key; choose from {', '.join(usual)}")
    settings = usual | settings
    watcher = Watcher(settings["false_alarms"], settings["window"])
    if model is None and data is None and reference is None:
        return _on_test_bed(watcher, settings)
    if model is None or data is None:
        raise InputError("give both model= (from hdem identify) and data=, or no file at all for a test bed")
    if changed := [key for key in _BED_KEYS if settings[key] != usual[key]]:
        raise InputError(f"{changed[0]}= describes a test bed, so it cannot go with data=")

    if isinstance(model, Identified):
        model = model.model
    elif not isinstance(model, Model):
        model = read_model(Path(model).expanduser())
    inputs = read_series(data, channels, timezone, dayfirst)
    clean = None if reference is None else as_model_reads(read_series(reference, channels, timezone, dayfirst), model)
    watch = watcher.watch(model, as_model_reads(inputs, model), clean)
    notes = [*inputs.notes.summary(), *watch.scan.notes]
    if watch.scan.judged < _COVERED * (seconds := len(inputs.series.time) / inputs.series.rate):
        notes.append(
            f"{seconds - watch.scan.judged:,.0f} s lie in or just after a gap or a start, and were not judged."
        )
    if not (model.converged and model.stationary):
        notes.append(
            "The model did not converge, or its record was not stationary, so false alarms may be more frequent."
        )
    if (raised := watch.threshold.max() / watch.scan.threshold) > _NOTABLY:
        record = "the record that it was fitted on" if reference is None else "the reference"
        notes.append(f"The model misfits {record}, so thresholds were raised up to {raised:.2g} times.")
    if watch.alarmed.mean() > _MOSTLY and watch.alarmed[0]:
        notes.append(
            "The data misfits from its start. If it is known to be sound, fit the model again or give reference=."
        )
    return Monitored(model, watch, inputs.clock, tuple(notes))


def _on_test_bed(watcher: Watcher, settings: dict[str, Any]) -> Monitored:
    system, network, hidden, kind, where, size, duration, seed = (settings[key] for key in _BED_KEYS)
    require_choice("system", system, CASES)
    require_number("duration", duration, 20)
    trial = AnomalyTrial(CASES[system] if network is None else Path(str(network)).expanduser(), hidden, seed)
    anomaly = None if kind is None else trial.bed.anomaly(kind, duration / 2, where=where, size=size)
    series = trial.record(duration, anomaly=anomaly)
    truth = f"anomaly={kind} at {anomaly.where} from {anomaly.start:g} s" if anomaly else "no anomaly"
    return Monitored(trial.model, watcher.watch(trial.model, series), Clock(), (f"The test bed has {truth}.",), anomaly)


def draw_located_anomaly(stem: Path, quick: bool = False) -> None:
    """A line of the 39-bus test bed loses a tenth of its susceptance, with 30% of the buses hidden unless `quick`."""
    monitor(hidden=0.0 if quick else 0.3).draw(stem, ("png", "pdf"))
