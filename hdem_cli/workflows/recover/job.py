"""From what the user asks for to a fitted method."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.grid.calibration import read_calibration
from hdem_cli.grid.network import UNKNOWN, Network
from hdem_cli.measurements.cleaning import live_level
from hdem_cli.measurements.inputs import Inputs
from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.reading import read_measurements
from hdem_cli.measurements.types import Array, Measurements, Recovery
from hdem_cli.recovery.interface import Fitted, Learnt, Method, predict_blocks
from hdem_cli.settings import require
from hdem_cli.workflows.recover import knowledge
from hdem_cli.workflows.recover.check import check_scans, no_check
from hdem_cli.workflows.recover.unplaced import fit_placed

_PER_UNIT = (0.5, 1.5)  # usual levels that can only be per unit


@dataclass(frozen=True)
class Request:
    """The arguments of `recover`."""

    pmu: Any
    scada: Any
    method: str | Mapping[str, Any] | Method | None
    settings: Mapping[str, Any]
    network: Any
    outages: Any
    faults: Any
    calibration: Any
    channels: Any
    timezone: Any
    dayfirst: bool | None
    start: object
    end: object
    buses: Any
    check: bool


@dataclass(frozen=True)
class Job:
    request: Request
    method: str
    inputs: Inputs
    network: Network | None
    fitted: Fitted
    frames: slice
    buses: tuple[str, ...]  # of each block: the user's columns, then those that only the network knows
    shown: Array  # the indices of those asked for
    check: pd.DataFrame

    @property
    def learnt(self) -> Learnt:
        return self.fitted.learnt

    @property
    def units(self) -> dict[str, str]:
        return {bus: self.inputs.units.get(bus, "pu") for bus in self.buses}

    def blocks(self, frames: slice) -> Iterator[Recovery]:
        return map(self.inputs.restore, predict_blocks(self.fitted, frames))

    @cached_property
    def sources(self) -> Array:
        """For each bus, what measures it."""
        measurements = self.inputs.measurements
        source = dict.fromkeys(self.inputs.de_energised, "de-energised")
        source |= dict.fromkeys(measurements.pmu.channels, "PMU") | dict.fromkeys(measurements.scada.channels, "SCADA")
        return np.array([source.get(bus, "none") for bus in self.buses])

    @cached_property
    def one_per_unit(self) -> Array:
        """What each bus reads at 1 pu: the method's figure, else 1 if it is in pu, else its usual reading."""
        pmu, scada = self.inputs.measurements.pmu, self.inputs.measurements.scada
        series = [*pmu.values.T, *(scada.value[readings] for readings in scada.by_channel)]
        levels = {bus: live_level(own.values) for bus, own in self.inputs.as_read.items()}
        levels |= zip(self.inputs.measurements.buses, map(live_level, series), strict=True)
        found = {bus: level for bus, level in levels.items() if level > 0 and not _PER_UNIT[0] < level < _PER_UNIT[1]}
        found |= self.learnt.one_per_unit
        return np.array([found.get(bus, 1.0) for bus in self.buses])


def fit(request: Request) -> Job:
    """Everything that can be refused is refused before the fit."""
    require("check", request.check, isinstance(request.check, bool), "true or false")
    name, method = _choose_method(request)
    network = None if request.network is None else knowledge.read_network(request.network, request.outages)
    inputs = read_measurements(request.pmu, request.scada, request.channels, request.timezone, request.dayfirst)
    frames = _choose_frames(inputs, request.start, request.end)
    wanted = None if request.buses is None else knowledge.as_list(request.buses)
    _choose_buses((*inputs.columns, *(network.buses.numbers if network else ())), wanted, network)
    if network and request.faults is not None:
        method = replace(method, known_faults=knowledge.read_faults(request.faults, network, inputs.clock))
    if request.calibration is not None:
        method = replace(method, calibration=read_calibration(Path(request.calibration).expanduser()))

    def fit_to(measurements: Measurements) -> Fitted:
        return fit_placed(method, measurements, network)

    fitted = fit_to(inputs.measurements)
    buses = inputs.restore(fitted.predict(slice(frames.start, frames.start + 1))).buses
    shown = _choose_buses(buses, wanted, network)
    check = check_scans(fitted, inputs.measurements, frames, fit_to) if request.check else no_check()
    check = check[check["bus"].isin([buses[index] for index in shown])]
    return Job(request, name, inputs, network, fitted, frames, buses, shown, check)


def _choose_method(request: Request) -> tuple[str, Any]:
    chosen = request.method or ("fusion" if request.network is None else "network")
    if isinstance(chosen, str):
        name, method = chosen, resources.load("method", chosen, **request.settings)
    elif isinstance(chosen, Mapping):
        described = {**chosen, **request.settings}
        name, method = described.pop("_name_", str(described.get("_target_"))), resources.build(described)
    else:
        name, method = type(chosen).__name__, chosen
    if request.network is None and name == "network":
        raise InputError("method=network needs the grid's power-flow case; add network=case.raw")
    for key, setting in (("outages", None), ("faults", "known_faults"), ("calibration", "calibration")):
        if getattr(request, key) is not None:
            if request.network is None:
                raise InputError(f"{key}= needs the grid's power-flow case; add network=case.raw")
            if setting and not hasattr(method, setting):
                raise InputError(f"method={name} cannot use {key}=; use method=network")
    return name, method


def _choose_frames(inputs: Inputs, start: object, end: object) -> slice:
    """Both ends count, and a time within a millisecond of a frame means that frame."""
    time, clock = inputs.measurements.pmu.time, inputs.clock
    first = 0 if start is None else int(np.searchsorted(time, clock.parse(start, "start") - 1e-3))
    stop = len(time) if end is None else int(np.searchsorted(time, clock.parse(end, "end") + 1e-3))
    if first >= stop:
        asked = " ".join(f"{key}={value}" for key, value in (("start", start), ("end", end)) if value is not None)
        span = f"{clock.label(time[0])} to {clock.label(time[-1])}"
        raise InputError(f"{asked} leaves no PMU frame; the frames run from {span}")
    return slice(first, stop)


def _choose_buses(buses: tuple[str, ...], wanted: list[str] | None, network: Network | None) -> Array:
    """A bus goes by its column's name in any letter case, or by anything that the case calls it."""
    if wanted is None:
        return np.arange(len(buses))
    by_name = {bus.casefold(): index for index, bus in enumerate(buses)} | {bus: i for i, bus in enumerate(buses)}
    found = [by_name.get(name, by_name.get(name.casefold())) for name in wanted]
    if network and None in found:
        by_bus = {bus: index for index, bus in reversed(list(enumerate(network.find_buses(buses)))) if bus > UNKNOWN}
        in_case = network.find_buses(wanted)
        found = [by_bus.get(bus) if index is None else index for index, bus in zip(found, in_case, strict=True)]
    if not found or None in found:
        unknown = [name for name, index in zip(wanted, found, strict=True) if index is None]
        raise InputError(f"buses= names {first_few(unknown) or 'no bus'}; the buses are {first_few(buses)}")
    return np.array(list(dict.fromkeys(found)))
