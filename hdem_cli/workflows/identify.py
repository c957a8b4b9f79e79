"""Learning a dynamic model: from a user's series, or from a test bed that then scores it."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.identification_beds import Bed
from hdem_cli.grid.case import read_case
from hdem_cli.grid.network import Network
from hdem_cli.identification.channels import prepare
from hdem_cli.identification.interface import Estimator, Model, Structure
from hdem_cli.identification.modes import find_modes, fluctuations
from hdem_cli.identification.monitor.alarms import with_usual_evidence
from hdem_cli.identification.spectrum import mean_spectrum
from hdem_cli.identification.stationarity import reasons_not_stationary
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.series import read_series
from hdem_cli.measurements.side_tables import read_side_table
from hdem_cli.measurements.types import Series
from hdem_cli.settings import require_number
from hdem_cli.workflows.defaults import command_defaults
from hdem_cli.workflows.identified import Identified

BED_KEYS = tuple(item.name for item in fields(Bed))
_BROKE_DOWN = "the fit broke down, as it can where channels are free of noise; try another estimator, or fewer channels"
_GRAPH_COLUMNS = {"source": ("from", "parent", "cause"), "target": ("to", "child", "effect")}


def identify(
    data: Any = None,
    *,
    network: str | Path | Network | None = None,
    graph: Any = None,
    estimator: str | Mapping[str, Any] | Estimator | None = None,
    total_inertia: float | None = None,
    channels: Any = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    **bed: Any,
) -> Identified:
    """Fit a model to `data`, a path or a DataFrame. With none, simulate the test bed that `bed` describes.

    The arguments are the keys of `hdem identify`. `estimator` is a name, a config with a `_target_`, or an object.
    """
    if total_inertia is not None:
        require_number("total_inertia", total_inertia, 0, strict=True)
    usual = command_defaults("identify")
    if unknown := [key for key in bed if key not in BED_KEYS]:
        raise InputError(f"{unknown[0]} is not a key; a test bed takes {', '.join(BED_KEYS)}")
    test_bed = Bed(**{key: bed.get(key, usual[key]) for key in BED_KEYS})
    if isinstance(estimator, str):
        estimator = resources.load("estimator", estimator)
    elif isinstance(estimator, Mapping):
        estimator = resources.build(estimator)
    if network is not None and not isinstance(network, Network):
        network = read_case(Path(network).expanduser())

    if data is None:
        if graph is not None or channels is not None:
            raise InputError("graph= and channels= describe a series; give data= too")
        trial = test_bed.trial(network)
        found = _fit(trial.series, trial.structure, estimator, total_inertia, bed.get("seed"), (), Clock())
        return replace(found, scores=trial.score(found.model))
    if changed := [key for key in bed if key != "seed" and bed[key] != usual[key]]:
        raise InputError(f"{changed[0]}= describes a test bed, so it cannot go with data=")
    inputs = read_series(data, channels, timezone, dayfirst)
    prepared = prepare(inputs, network, None if graph is None else _read_links(graph))
    notes = (*inputs.notes.summary(), *prepared.notes)
    return _fit(prepared.series, prepared.structure, estimator, total_inertia, bed.get("seed"), notes, inputs.clock)


def _read_links(graph: Any) -> list[tuple[str, str]]:
    table = read_side_table(graph, _GRAPH_COLUMNS | {"weight": ()}, optional=("weight",))
    if len(blank := table.index[(table[list(_GRAPH_COLUMNS)] == "").any(axis=1)]):
        raise InputError(f"row {blank[0]} of the graph lacks its source or its target")
    return list(zip(table["source"], table["target"], strict=True))


def _usual_estimator(series: Series, structure: Structure) -> str:
    if structure.network is not None:
        return "swing"
    return "em" if structure.graph and len(structure.graph.nodes) > len(series.channels) else "least_squares"


def _fit(
    series: Series,
    structure: Structure,
    estimator: Any,
    total_inertia: float | None,
    seed: int | None,
    notes: tuple[str, ...],
    clock: Clock,
) -> Identified:
    estimator = estimator or resources.load("estimator", _usual_estimator(series, structure))
    if is_dataclass(estimator) and not isinstance(estimator, type):
        passed = {"total_inertia": total_inertia, "seed": seed or None}
        own = {item.name for item in fields(estimator)}
        estimator = replace(estimator, **{key: value for key, value in passed.items() if key in own and value})
    started = time.perf_counter()
    try:
        model = estimator.fit(series, structure)
    except (np.linalg.LinAlgError, FloatingPointError) as error:
        raise InputError(_BROKE_DOWN) from error
    seconds = time.perf_counter() - started
    if not (np.isfinite(model.transition).all() and np.isfinite(model.process_noise).all()):
        raise InputError(_BROKE_DOWN)
    if total_inertia is not None:
        model = _on_scale(model, total_inertia)

    # A series free of noise has a model and modes, but no residuals for the monitor to judge.
    with suppress(np.linalg.LinAlgError, FloatingPointError), np.errstate(over="raise", invalid="raise"):
        model = with_usual_evidence(model, series)
    pieces = fluctuations(model, series, structure.angles)
    modes = find_modes(model, pieces, series.rate, structure.angles)
    notes = (*notes, *model.notes)
    if reasons := reasons_not_stationary(series, modes):
        notes = (*notes, f"The record is not stationary, so no damping is given: {'; '.join(reasons)}.")
    model = replace(model, stationary=model.stationary and not reasons, notes=notes)
    name = type(estimator).__module__.removeprefix("hdem_cli.identification.").split(".")[0]
    return Identified(name, model, modes, mean_spectrum(pieces, series.rate), clock, len(series.time), seconds)


def _on_scale(model: Model, total_inertia: float) -> Model:
    """Turn ratios into values, for an estimator that leaves this to its caller."""
    if (ratios := model.parameters) is None:
        return replace(model, notes=(*model.notes, "total_inertia= was not used: this model has no inertias."))
    if not ratios.are_ratios:
        return model
    value, lower, upper = (total_inertia * column for column in (ratios.value, ratios.lower, ratios.upper))
    parameters = replace(ratios, value=value, lower=lower, upper=upper, are_ratios=False)
    return replace(model, parameters=parameters, edges=replace(model.edges, weight=total_inertia * model.edges.weight))
