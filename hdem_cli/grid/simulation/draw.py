"""Drawing one event at random."""

from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.grid.event import KINDS, Event
from hdem_cli.grid.simulation.study import Device, Study, Target
from hdem_cli.settings import require, require_choice, require_number

LARGEST_SHARE = 1 / 3  # trips strike this share of the lines, units or loads: those with the most power
FEWEST_TARGETS = 5
ALONG = (0.1, 0.9)
SHORTEST_SPAN = 0.01  # seconds between switchings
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
        for kind in self.kinds or ("[]",):
            require_choice("kinds", kind, KINDS)
        for key in ("duration", "rate"):
            require_number(key, getattr(self, key), 0, strict=True)
        for key in ("loading", "onset", "fault_reactance", "fault_duration"):
            ends = getattr(self, key)
            for end in ends:
                require_number(key, end, 0, strict=True)
            require(key, list(ends), len(ends) == 2 and ends[0] <= ends[1], "one number, or a range as [low,high]")
        require_number("load_scatter", self.load_scatter, 0, 0.3)
        require_number("fault_duration", self.fault_duration[0], SHORTEST_SPAN)
        require_number("onset", self.onset[0], SHORTEST_SPAN)
        least = self.onset[1] + self.fault_duration[1] + SHORTEST_SPAN
        require("duration", self.duration, self.duration >= least, f"{least:g} or more, to outlast the latest fault")
        require("rate", self.rate, 2 <= self.frames <= MAX_FRAMES, f"one that gives 2 to {MAX_FRAMES:,} frames")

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
