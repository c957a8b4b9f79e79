"""What happens to the grid in one simulated event."""

from dataclasses import dataclass

KINDS = ("bus_fault", "line_trip", "generator_trip", "load_trip", "line_fault")


@dataclass(frozen=True)
class Event:
    """Times are seconds from the event's first frame; buses go by their numbers in the case."""

    kind: str  # one of KINDS; a set from another simulator may have kinds of its own
    start: float
    end: float | None = None  # when a fault is cleared
    bus: str | None = None  # the faulted bus, the tripped unit's or load's, or the line's first
    to_bus: str | None = None  # the line's other end
    along: float | None = None  # where a line is faulted, from 0 at `bus` to 1 at `to_bus`
    reactance: float | None = None  # the fault's, pu
    loading: float | None = None  # load and generation, over the case's
    generator_bus: str | None = None  # a unit that trips after a fault
    generator_time: float | None = None
