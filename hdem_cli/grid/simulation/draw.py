"""Drawing one event at random."""

from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.grid.event import KINDS, Event
from hdem_cli.grid.simulation.study import Device, Study, Target

LARGEST_SHARE = 1 / 3  # trips strike this share of the lines, units or loads: those with the most power
FEWEST_TARGETS = 5
ALONG = (0.1, 0.9)
MAX_FRAMES = 100_000

Range = tuple[float, float]


@dataclass(frozen=True)
class Recipe:
    """What to draw from. conf/simulate.yaml explains each setting."""

    kinds: tuple[str, ...]
    duration: float
    rate: float
    loading: Range
    load_scatter: float
    onset: Range
    fault_reactance: Range
    fault_duration: Range

    def __post_init__(self) -> None:
        if not self.kinds or any(kind not in KINDS for kind in self.kinds):
            raise InputError(f"kinds=[{','.join(map(str, self.kinds))}]: choose from {', '.join(KINDS)}")
        for key in ("duration", "rate"):
            if not _is_positive(getattr(self, key)):
                raise InputError(f"{key}={getattr(self, key)}: give a number above 0")
        for key in ("loading", "onset", "fault_reactance", "fault_duration"):
            ends = getattr(self, key)
            if len(ends) != 2 or not all(map(_is_positive, ends)) or ends[0] > ends[1]:
                raise InputError(f"{key}={list(ends)}: give a number above 0, or a range of them as [low,high]")
        if not (self.load_scatter == 0 or (_is_positive(self.load_scatter) and self.load_scatter <= 0.3)):
            raise InputError(f"load_scatter={self.load_scatter}: give a number from 0 to 0.3")
        if not 2 <= self.frames <= MAX_FRAMES:
            raise InputError(f"duration={self.duration} at rate={self.rate}: an event has 2 to {MAX_FRAMES:,} frames")
        if (latest := self.onset[1] + self.fault_duration[1]) >= self.duration:
            raise InputError(f"duration={self.duration}: give over {latest:g}, the latest onset plus the longest fault")

    @property
    def frames(self) -> int:
        return round(self.duration * self.rate)


def targets(study: Study, kind: str) -> tuple[Target, ...]:
    """What an event of this kind can strike."""
    if kind.endswith("_fault"):
        found = study.buses if kind == "bus_fault" else study.lines
    else:
        ranked = {"line_trip": study.lines, "generator_trip": study.units, "load_trip": study.loads}[kind]
        found = ranked[: max(FEWEST_TARGETS, round(LARGEST_SHARE * len(ranked)))]
    if not found:
        raise InputError(f"{study.case.name} has nothing in service for a {kind}; leave it out of kinds=")
    return found


def draw_event(study: Study, recipe: Recipe, kind: str, rng: np.random.Generator) -> tuple[Event, Device]:
    """Return the event, and the bus, line, unit or load that it strikes."""
    candidates = targets(study, kind)
    target = candidates[rng.integers(len(candidates))]
    event = Event(
        kind=kind,
        start=round(rng.uniform(*recipe.onset), 4),
        bus=str(target.bus),
        to_bus=None if target.to_bus is None else str(target.to_bus),
        loading=rng.uniform(*recipe.loading),
    )
    if kind.endswith("_fault"):
        event = replace(
            event,
            end=round(event.start + rng.uniform(*recipe.fault_duration), 4),
            reactance=float(np.exp(rng.uniform(*np.log(recipe.fault_reactance)))),
            along=rng.uniform(*ALONG) if kind == "line_fault" else None,
        )
    return event, target.device


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < np.inf
