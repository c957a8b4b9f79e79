"""What a channel's header says: its name, quantity, unit and bus."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from hdem_cli.measurements.cells import kind_of

VOLTAGE, ANGLE, FREQUENCY, STATUS, FLOW, OTHER, UNKNOWN = "voltage", "angle", "frequency", "status", "flow", "other", ""

_WORD = re.compile(
    r"(?i:p\.u\.?|rad/s(?:ec)?|hz/s|df/dt|m?hz|[km]?vars?|kv|ka)(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+|°"
)
_UNITS = {
    "pu": "pu",
    "p.u": "pu",
    "p.u.": "pu",
    "kv": "kV",
    "v": "V",
    "vrms": "V",
    "volts": "V",
    "hz": "Hz",
    "mhz": "mHz",
}
_UNITS |= {"deg": "deg", "degree": "deg", "degrees": "deg", "°": "deg", "rad": "rad", "radians": "rad"}
_UNITS |= {"rad/s": "rad/s", "rad/sec": "rad/s"}
_PSSE = re.compile(r"(VOLT|ANGL|FREQ|SPD)\s+(\d+)\s*\[.*\]\s*(\w*)", re.I)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VOLTS = _words("v u vm vmag vrms urms vpu vpm vphm volt volts voltage voltages spannung vb vc vam vbm vcm van vbn vcn")
_VOLTS |= _words("vab vbc vca ua ub uc ul vl")
_VOLT_UNITS = _words("kv pu p.u p.u.")
_MAGNITUDE = _words("mag magnitude rms")
_ANGLES = _words("ang angl angle angles va vang vpa vpha vaa vba vca theta delta deg degree degrees ° rad radians")
_FREQUENCIES = _words("freq frequency frequenz hz mhz omega spd speed rad/s rad/sec")
_STATUSES = _words("stat status flag flags quality qual")
_FLOW_UNITS = _words("amp amps arms ka mw kw mva kva var vars mvar mvars kvar kvars")
_FLOWS = _words(
    "current currents curr power powr itrm ifd imag iang irms ipm ipa iphm ipha im ia ib ic iam ibm icm iaa iba ica"
)
_OTHERS = _words("dfdt df/dt rocof hz/s digital digitals timecode std efd thd unbalance setpoint temperature")
_BOOKKEEPING = _words(
    "id index row no n frame sample count counter event term soc fracsec time date timestamp ms utc local"
)
_BOOKKEEPING |= _words("unnamed level comment comments note notes unit units")
_LETTERS = {"f": FREQUENCY, "i": FLOW, "p": FLOW, "q": FLOW}
_QUANTITY_WORDS = _VOLTS | _VOLT_UNITS | _MAGNITUDE | _ANGLES | _FREQUENCIES | _STATUSES | {"f", "value"}


@dataclass(frozen=True)
class Channel:
    name: str
    short_name: str  # its name among the channels of its own quantity
    quantity: str
    unit: str
    cells: tuple[str, ...] = ()  # all that stands above it
    is_certain: bool = True  # False if a word told the quantity that may as well be part of a place's name


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(text))


def _quantity(text: str) -> tuple[str, bool]:
    """The quantity that a header cell names, and whether that is beyond doubt."""
    if text.isdigit():
        return UNKNOWN, True
    if psse := _PSSE.fullmatch(text):
        return {"VOLT": VOLTAGE, "ANGL": ANGLE}.get(psse[1].upper(), FREQUENCY), True
    if re.match(r"[A-Z]{3,4}\s+\d+.*\[.*\]", text):  # any other PSS/E channel
        return FLOW, True
    ordered = words_of(text)
    words = set(ordered)
    last = next((word for word in reversed(ordered) if not word.isdigit()), "")
    bracketed = set(re.findall(r"[(\[]\s*([^)\]\s]*)\s*[)\]]", text))
    # In "NORTH 230KV MW" the kV is part of the name, but in "POWER PLANT 1 kV" it is the unit.
    says_volts = (
        bool(words & (_VOLTS - {"v", "u"})) or last in _VOLTS or (last in _VOLT_UNITS and not words & {"p", "q", "i"})
    )
    if words & _OTHERS or "-" in bracketed or (words and words - {last[:0]} <= _BOOKKEEPING | {"0"} and words != {"n"}):
        return OTHER, True
    if words & _STATUSES:
        return STATUS, last in _STATUSES
    if words & _FLOW_UNITS or bracketed & {"A", "W", "VA"}:
        return FLOW, True
    if words & _FLOWS and not (says_volts and last not in _FLOWS and not (last != "kv" and last in _VOLT_UNITS)):
        return FLOW, last in _FLOWS or bool(words & (_ANGLES | _MAGNITUDE | _VOLT_UNITS))
    if words & _FREQUENCIES and last not in _VOLTS | {"kv"}:
        return FREQUENCY, True
    if words & {"i"} and words & (_ANGLES | _MAGNITUDE) and not words & _VOLTS:
        return FLOW, True
    if words & (_ANGLES - {"va", "vca", "delta"}) and last not in _VOLTS | {"kv"} - _ANGLES:
        return ANGLE, True
    if last == "va" or (words & {"va", "delta"} and not (says_volts or words & _MAGNITUDE)):
        return ANGLE, False
    if says_volts:
        return VOLTAGE, True
    for letter in (last, *ordered[:1]):
        if letter in _LETTERS:
            return _LETTERS[letter], False
    return (VOLTAGE if words & (_VOLTS | _VOLT_UNITS | {"va"}) else UNKNOWN), True


def _unit(cells: Sequence[str]) -> str:
    for cell in reversed(cells):
        ordered = words_of(cell)
        for place in reversed(range(len(ordered))):
            word = ordered[place]
            is_rating = word == "kv" and re.search(r"\d ?kv", cell, re.I)
            is_quantity = word == "v" and not re.search(r"^v$|[(\[]v[)\]]", cell, re.I)
            if word in _UNITS and not is_rating and not is_quantity:
                return _UNITS[word]
    return "pu" if re.match(r"(VOLT|FREQ|SPD) \d", cells[-1]) else "deg" if re.match(r"ANGL \d", cells[-1]) else ""


def bus_label(name: str) -> str:
    """A channel's name less the words for its quantity and unit: "Bus 7 V pu" gives "Bus 7"."""
    if name.isdigit():
        return name
    if psse := _PSSE.fullmatch(name):
        return f"{psse[2]} {psse[3]}".strip()

    def without(word: re.Match[str]) -> str:
        is_rating = word[0].lower() == "kv" and name[: word.start()][-1:].isdigit()
        return "" if word[0].lower() in _QUANTITY_WORDS and not is_rating else word[0]

    stripped = re.sub(r"[(\[]\W*[)\]]", "", _WORD.sub(without, name))
    return name if stripped == name else re.sub(r"([ _.:-])[ _.:-]+", r"\1", stripped).strip(" _.:-/|")


def describe_channels(rows: Sequence[Sequence[str]]) -> list[Channel]:
    """The channels under header rows, which are in order of how likely each is to hold the names."""
    names = _join_names(rows)
    kinds = [
        _read_cells([name, *(cell for cell in cells if cell != name)])
        for name, *cells in zip(names, *rows, strict=True)
    ]
    short_names = list(names)
    for quantity in {kind[0] for kind in kinds} if len(rows) > 1 else ():
        places = [place for place, kind in enumerate(kinds) if kind[0] == quantity]
        filled = [_fill_merged(row) if len(set(names)) > len(set(row)) else row for row in rows]
        for place, name in zip(places, _join_names([[row[place] for place in places] for row in filled]), strict=True):
            short_names[place] = name
    return [
        Channel(name, short_name, quantity, _unit(cells), tuple(cells), is_certain)
        for name, short_name, (quantity, is_certain), *cells in zip(names, short_names, kinds, *rows, strict=True)
    ]


def _read_cells(cells: Sequence[str]) -> tuple[str, bool]:
    """A cell that holds nothing but a quantity or a unit outranks a word inside a name."""
    readings = [(_quantity(cell), len(words_of(cell)) == 1) for cell in cells if cell]
    known = [
        (kind, alone) for place, (kind, alone) in enumerate(readings) if kind[0] and (not place or kind[0] != OTHER)
    ]
    if {FLOW, ANGLE} <= {kind[0] for kind, _ in known} or (len(known) > 1 and known[0][0] == (FLOW, True)):
        return FLOW, True
    if len(known) > 1 and known[0][0][0] != VOLTAGE and known[0][0][1]:
        return known[0][0]
    return max(known, key=lambda reading: (reading[0][1], reading[1]), default=((UNKNOWN, True), False))[0]


def _is_unit_row(row: Sequence[str]) -> bool:
    return all(set(words_of(cell)) <= _UNITS.keys() | _FLOW_UNITS | {"a", "w"} for cell in row)


def _fill_merged(row: Sequence[str]) -> list[str]:
    """A spreadsheet writes a merged cell's text above its first column only."""
    filled = list(row)
    for place in range(1, len(filled)):
        filled[place] = filled[place] or filled[place - 1]
    return filled


def _join_names(rows: Sequence[Sequence[str]]) -> list[str]:
    if len(rows) == 1:
        return list(rows[0])
    worded = [row for row in rows if not _is_unit_row(row)] or list(rows)
    counting = [str(place + 1) for place in range(len(rows[0]))]
    named = [
        row for row in worded if list(row) != counting or not any(_PSSE.match(cell) for row in rows for cell in row)
    ]
    for row in named:
        cells = [cell for cell in row if cell]
        complete = len(cells) == max(sum(map(bool, other)) for other in named)
        if (
            complete
            and len(set(cells)) == len(cells)
            and any(bus_label(cell) and kind_of(cell) != "date" for cell in cells)
        ):
            # "F, VM, IM" is distinct too, but the bus is in another row.
            if 2 * sum(_is_place(cell) for cell in cells) >= len(cells) or not any(
                _is_place(other[0]) for other in named
            ):
                return list(row)
    names = [""] * len(rows[0])
    for row in sorted(named, key=lambda row: -sum(map(_is_place, _fill_merged(row)))):
        joined = [f"{name} {cell}".strip() for name, cell in zip(names, _fill_merged(row), strict=True)]
        if not any(names) or len(Counter(joined)) > len(Counter(names)):
            names = joined
    return names


def _is_place(cell: str) -> bool:
    return bool(cell) and not set(words_of(cell)) <= _QUANTITY_WORDS | _FLOWS | _FLOW_UNITS | _OTHERS | _LETTERS.keys()
