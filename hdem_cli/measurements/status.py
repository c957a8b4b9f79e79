"""Status and quality columns: which readings they mark as invalid."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hdem_cli.measurements.cells import tidy
from hdem_cli.measurements.headers import ANGLE, STATUS, Channel, bus_label, words_of
from hdem_cli.measurements.types import Array

# Bits of the STAT word of IEEE C37.118.2. The others, the trigger flags among them, say nothing against a reading.
DATA_ERROR, SYNC_LOST = 0xC000, 0x2000
_OPC_GOOD, _OPC_UNCERTAIN = 192, 64
_BAD_WORDS = re.compile(r"bad|invalid|suspect|questionable|error|fail|time.?out|stale|missing|offline|not ", re.I)


def status_words(column: pd.Series, channel: Channel) -> Array:
    """A status column as STAT words, whether it holds decimal or hexadecimal numbers, OPC codes or words."""
    codes, distinct = pd.factorize(column)
    cells = [tidy(cell).removesuffix(".0") for cell in distinct]
    is_hex = any(re.fullmatch(r"0\d{3}|(?=.*\d)(?=.*[a-f])[\da-f]{4}|ffff", cell, re.I) for cell in cells)
    is_opc = "quality" in words_of(channel.name) and str(_OPC_GOOD) in cells

    def word(cell: str) -> int:
        if re.fullmatch(r"0x[\da-f]{1,8}", cell, re.I) or (is_hex and re.fullmatch(r"[\da-f]{1,4}", cell, re.I)):
            return int(cell, 16)
        if re.fullmatch(r"-?[0-9]{1,10}", cell):
            return DATA_ERROR * (int(cell) < _OPC_UNCERTAIN) if is_opc else int(cell) & 0xFFFF
        return DATA_ERROR * bool(_BAD_WORDS.search(cell))

    return np.array([*map(word, cells), 0], float)[codes]


def governed_by(channels: Sequence[Channel]) -> dict[int, list[int]]:
    """For each status channel, the channels that it speaks for."""
    statuses = [place for place, channel in enumerate(channels) if channel.quantity == STATUS]
    if not statuses:
        return {}
    labels = [words_of(bus_label(channel.name)) for channel in channels]
    others = [place for place, channel in enumerate(channels) if channel.quantity != STATUS]
    by_start: dict[tuple[str, ...], list[int]] = {}
    for place in others:
        for length in range(1, len(labels[place]) + 1):
            by_start.setdefault(labels[place][:length], []).append(place)
    governed = {place: by_start[labels[place]] for place in statuses if labels[place] in by_start}
    # A status that names no channel speaks for its neighbours, up to the next status.
    loose = [
        place
        for place in statuses
        if place not in governed and not any(map(str.isalpha, labels[place]) if governed else ())
    ]
    if len(loose) == 1 or (loose and loose[-1] - loose[0] == len(loose) - 1):
        return governed | dict.fromkeys(loose, others)
    trailing = bool(loose) and loose[-1] > max(others, default=0)
    for place in others if loose else ():
        governed.setdefault(loose[max(0, int(np.searchsorted(loose, place)) - (not trailing))], []).append(place)
    return governed


def blank_flagged(values: Array, channels: Sequence[Channel], governed: dict[int, list[int]]) -> Array:
    """Set flagged readings to NaN, and return where they were."""
    flagged = np.zeros(values.shape, bool)
    for status, places in governed.items():
        words = np.nan_to_num(values[:, status]).astype(np.int64)
        if len(rows := np.flatnonzero(words & (DATA_ERROR | SYNC_LOST))):
            # A clock that has lost its lock spoils angles, but not magnitudes.
            bits = np.array([DATA_ERROR | SYNC_LOST * (channels[place].quantity == ANGLE) for place in places])
            flagged[rows[:, None], places] |= (words[rows, None] & bits) != 0
    if governed:
        flagged &= ~np.isnan(values)
        values[flagged] = np.nan
    return flagged
