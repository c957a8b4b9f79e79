"""Three phases of one bus: finding them by name, and their positive sequence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.cells import folded
from hdem_cli.measurements.headers import ANGLE, Channel, bus_label
from hdem_cli.measurements.types import Array

_START, _END = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))", r"(?![a-z])"
_SPELLINGS = [  # each with whether it can mean nothing but a phase
    (re.compile(_START + r"(?i:(?:phase|ph)[ _.-]?([ABC123RST])(?![a-z\d])|([ABC])[ _-]?phase)"), True),
    (re.compile(_START + r"[VUvu][_.]?(?i:(AB|BC|CA)|([ABC])[NG]?[MA]?)(?![A-Za-z])"), True),
    (
        re.compile(r"(?i)(?:(?<=volt)|(?<=voltage)|(?<=mag)|(?<=ang)|(?<=angle)|(?<=vm))[ _.:-]?([ABC])N?(?![a-z])"),
        True,
    ),
    (re.compile(_START + r"[VUvu]?[Ll]([123])(?!\d)(?:-?N\b)?(?:Phase)?" + _END), False),
    (re.compile(r"(?<![A-Za-z])([ABCabc])N?(?![A-Za-z\d])(?!.*(?<![A-Za-z])[ABC](?![A-Za-z\d]))"), False),
]
# "Plant A, B, C" are three places, but "Oak A, B, C" and "Bus 7 A, B, C" are one.
_KIND_OF_PLACE = re.compile(
    "A|bus|bar|busbar|sub|substation|station|plant|unit|gen|generator|load|line|feeder|node|site|area|zone|town|city"
    "|pmu|scada|rtu|ch|channel|tag|point|sensor|meter"
)
_ORDER = {
    letter: place for letters in ("ABC", "123", "RST", ("AB", "BC", "CA")) for place, letter in enumerate(letters)
}
_TURN = np.exp(2j * np.pi / 3 * np.arange(3))


@dataclass(frozen=True)
class Phase:
    letter: str
    rest: str  # the channel's name without it
    is_certain: bool


@dataclass(frozen=True)
class ThreePhases:
    name: str
    letters: tuple[str, ...]
    magnitudes: tuple[int, ...]
    angles: tuple[int, ...]  # empty if there are none
    is_certain: bool


def phase_of(channel: Channel) -> Phase | None:
    if channel.name.isdigit():
        return None
    for spelling, is_certain in _SPELLINGS:
        if found := spelling.search(channel.name):
            rest = channel.name[: found.start()].rstrip(" _.:-") + " " + channel.name[found.end() :].lstrip(" _.:-")
            return Phase((found[1] or found[2]).upper(), rest.strip(), is_certain)
    return None


def find_three_phases(
    channels: Sequence[Channel], buses: Mapping[int, str | None], unnamed: str
) -> Iterator[ThreePhases]:
    """Sets of three picked channels, those in `buses`, whose names differ only in the phase.

    A set whose names tell no bus is called `unnamed`.
    """
    magnitudes: dict[tuple[str, int, str | None], dict[int, tuple[int, Phase]]] = defaultdict(dict)
    angles: dict[str, dict[int, int]] = defaultdict(dict)
    for place, channel in enumerate(channels):
        if (place in buses or channel.quantity == ANGLE) and (phase := phase_of(channel)):
            label, order = folded(bus_label(phase.rest)), _ORDER[phase.letter]
            if place in buses:
                magnitudes[label, len(phase.letter), buses[place]].setdefault(order, (place, phase))
            else:
                angles[label].setdefault(order, place)
    names = {folded(channel.name) for channel in channels}
    for (label, _, bus), found in magnitudes.items():
        if len(found) < 3:
            continue
        places, phases = zip(*(found[order] for order in range(3)), strict=True)
        if _next_name(*(folded(channels[place].name) for place in places[1:])) in names:
            continue
        yield ThreePhases(
            name=bus or bus_label(phases[0].rest) or unnamed,
            letters=tuple(phase.letter for phase in phases),
            magnitudes=places,
            angles=tuple(angles[label][order] for order in range(3)) if len(angles[label]) == 3 else (),
            is_certain=bool(phases[0].is_certain or bus or not _KIND_OF_PLACE.fullmatch(label or phases[0].letter)),
        )


def _next_name(second: str, third: str) -> str:
    """What follows "line b" and "line c", if they are part of a longer list."""
    return "".join(own if own == before else chr(ord(own) + 1) for before, own in zip(second, third, strict=False))


def to_radians(angles: Array) -> Array:
    """Three phases' angles span at least 120 degrees, so their unit shows."""
    return np.radians(angles) if np.nanmax(np.abs(angles), initial=0) > 2 * np.pi else angles


def are_balanced(angles: Array) -> bool:
    """Whether three angles, in radians, are usually a third of a turn apart."""
    sums = np.abs(np.exp(1j * angles).sum(axis=1))
    return bool(2 * np.sum(sums < 1) > np.sum(~np.isnan(sums)))


def positive_sequence(magnitudes: Array, angles: Array | None) -> Array:
    """Its magnitude from (frames, 3) of each; the mean magnitude where there are no angles."""
    is_read = ~np.isnan(magnitudes).all(axis=0)
    mean = magnitudes[:, is_read if is_read.any() else slice(None)].mean(axis=1)
    if angles is None:
        return mean
    phasors = magnitudes * np.exp(1j * angles)
    forward, backward = np.abs(phasors @ _TURN) / 3, np.abs(phasors @ _TURN.conj()) / 3
    # Some systems rotate A, C, B.
    sequence = forward if np.nansum(forward) >= np.nansum(backward) else backward
    return np.where(np.isnan(sequence), mean, sequence)
