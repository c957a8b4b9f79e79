"""A set of simulated events: every bus's voltage at full rate, and what happened in each event."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.grid.event import Event
from hdem_cli.measurements.types import Array
from hdem_cli.storage import create_hdf5, open_hdf5

FORMAT_KIND = "event set"
FORMAT_VERSION = 1
VOLTAGE_STEP = 1e-5  # pu; whole steps between frames compress far better than floats
DEFAULT_RATE = 60.0
MAX_VALUES = 500_000_000
_STEPS_RULE = f"`vm_steps` holds the first frame, then each change, in whole steps of {VOLTAGE_STEP:g} pu"


@dataclass(frozen=True)
class EventSet:
    vm: Array  # (events, frames, buses), pu
    buses: tuple[str, ...]
    rate: float  # frames a second
    case: str  # the name of the power-flow case, without its extension
    events: tuple[Event, ...]
    source: Mapping[str, Any] = field(default_factory=dict)  # how it was made: simulator, seed

    @property
    def kinds(self) -> Array:
        return np.array([event.kind for event in self.events])

    @property
    def time(self) -> Array:
        """Seconds from the first frame of an event."""
        return np.arange(self.vm.shape[1]) / self.rate


def write_event_set(path: Path, event_set: EventSet) -> None:
    with create_hdf5(path, FORMAT_KIND, FORMAT_VERSION) as file:
        file.attrs.update(event_set.source, case=event_set.case, steps_per_second=event_set.rate)
        file["bus"] = [_as_stored(bus) for bus in event_set.buses] if _all_numbers(event_set) else event_set.buses
        file["time"] = event_set.time
        digits = max(3, len(str(len(event_set.events))))
        for number, (event, vm) in enumerate(zip(event_set.events, event_set.vm, strict=True)):
            group = file.create_group(f"events/{number:0{digits}}")
            described = {name: value for name, value in asdict(event).items() if value is not None}
            group.attrs.update({name: _as_stored(value) for name, value in described.items()})
            steps = np.diff(np.rint(vm / VOLTAGE_STEP).astype(np.int32), axis=0, prepend=np.int32(0))
            group.create_dataset(
                "vm_steps", data=steps, chunks=steps.shape, compression="gzip", compression_opts=9, shuffle=True
            )


def read_event_set(path: Path) -> EventSet:
    """Read a set made by `hdem simulate`, or by another simulator in the same layout."""
    with open_hdf5(path, FORMAT_KIND, FORMAT_VERSION, or_unmarked=True) as file:
        if not isinstance(file.get("events"), h5py.Group) or not len(file["events"]) or "bus" not in file:
            raise InputError(f"{path} is not an event set: it needs `bus` and `events/000/vm_steps`")
        buses = tuple(_as_text(bus) for bus in np.ravel(file["bus"]))
        # By length first, so that events numbered without leading zeros stay in order.
        groups = [file["events"][key] for key in sorted(file["events"], key=lambda key: (len(key), key))]
        _check_layout(path, groups, buses)
        vm = np.empty((len(groups), *groups[0]["vm_steps"].shape))
        for voltages, group in zip(vm, groups, strict=True):
            np.cumsum(group["vm_steps"][:], axis=0, dtype=float, out=voltages)
        vm *= VOLTAGE_STEP
        if not np.isfinite(vm).all():
            raise InputError(f"{path} has missing or infinite voltages; an event set holds every bus at every frame")
        if not 0.5 < np.median(vm[:, 0]) < 1.5:
            raise InputError(f"{path} does not start near 1 pu; {_STEPS_RULE}")
        return EventSet(
            vm=vm,
            buses=buses,
            rate=_read_rate(path, file),
            case=_as_text(file.attrs.get("case", path.stem)),
            events=tuple(_read_event(group.attrs) for group in groups),
            source={key: _as_python(file.attrs[key]) for key in ("simulator", "seed") if key in file.attrs},
        )


def _check_layout(path: Path, groups: list[h5py.Group], buses: tuple[str, ...]) -> None:
    if len(set(buses)) < len(buses):
        raise InputError(f"{path}: `bus` names a bus twice")
    for group in groups:
        if not isinstance(group, h5py.Group) or "vm_steps" not in group:
            raise InputError(f"{path}: {group.name} has no `vm_steps`")
        if group["vm_steps"].dtype.kind not in "iuf":
            raise InputError(f"{path}: {group.name} holds no numbers; {_STEPS_RULE}")
        shape, first = group["vm_steps"].shape, groups[0]["vm_steps"].shape
        if len(shape) != 2 or shape[0] < 2 or shape != (first[0], len(buses)):
            raise InputError(
                f"{path}: {group.name}/vm_steps has shape {shape}; "
                f"every event needs the same two or more frames, by {len(buses)} buses"
            )
    if (values := len(groups) * groups[0]["vm_steps"].size) > MAX_VALUES:
        raise InputError(f"{path} holds {values:,} voltages; the limit is {MAX_VALUES:,}, so split the set")


def _read_rate(path: Path, file: h5py.File) -> float:
    if "steps_per_second" in file.attrs:
        rate = float(_as_python(file.attrs["steps_per_second"]))
    elif "time" in file:
        time = np.ravel(file["time"])
        rate = round(float((len(time) - 1) / (time[-1] - time[0])), 2) if time[-1] > time[0] else 0.0
    else:
        rate = DEFAULT_RATE
    if not 0 < rate < np.inf:
        raise InputError(f"{path}: `steps_per_second` must be above 0, and `time` must increase")
    return rate


def _read_event(attributes: Mapping[str, Any]) -> Event:
    known = {item.name: _as_python(attributes[item.name]) for item in fields(Event) if item.name in attributes}
    places: dict[str, Any] = {name: _as_text(value) for name, value in known.items() if name.endswith("bus")}
    unlabelled: dict[str, Any] = {"kind": "unknown", "start": 0.0}
    return Event(**(unlabelled | known | places))


def _all_numbers(event_set: EventSet) -> bool:
    return all(isinstance(_as_stored(bus), int) for bus in event_set.buses)


def _as_stored(value: Any) -> Any:
    """Bus numbers are stored as integers."""
    return int(value) if isinstance(value, str) and value.isdecimal() and not value.startswith("0") else value


def _as_python(value: Any) -> Any:
    value = np.asarray(value).item()
    return value.decode() if isinstance(value, bytes) else value


def _as_text(value: Any) -> str:
    # MATLAB writes bus numbers as doubles.
    value = _as_python(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
