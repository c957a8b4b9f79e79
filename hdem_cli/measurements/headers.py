"""What a channel's header says: its name, quantity, unit and bus."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

VOLTAGE, ANGLE, FREQUENCY, STATUS = "voltage", "angle", "frequency", "status"
FLOW = "flow"  # a current or a power, which can be as steady as a voltage
OTHER = "other"  # ids, counters and derived figures
UNKNOWN = ""

_WORD = re.compile(
    r"(?i:p\.u\.?|rad/s(?:ec)?|hz/s|df/dt|m?hz|[km]?vars?|kv|ka)(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+|°"
)
_UNITS = {"pu": "pu", "p.u": "pu", "p.u.": "pu", "kv": "kV", "vrms": "V", "volts": "V", "hz": "Hz", "mhz": "mHz"}
_UNITS |= {"deg": "deg", "degree": "deg", "degrees": "deg", "°": "deg", "rad": "rad", "radians": "rad"}
_UNITS |= {"rad/s": "rad/s", "rad/sec": "rad/s"}
_PSSE = re.compile(r"([A-Z]{3,4}) (\d+)( TO \d+)? ?(?:\[.*\]|CKT) ?(.*)")
_PSSE_QUANTITIES = {
    "VOLT": (VOLTAGE, "pu"),
    "ANGL": (ANGLE, "deg"),
    "FREQ": (FREQUENCY, "pu"),
    "SPD": (FREQUENCY, "pu"),
}

_VOLTS = "v|u|vm|vmag|vrms|urms|vpu|vpm|vphm|volts?|voltages?|spannung|v[bc]|v[abc][mn]|vab|vbc|vca|u[abcl]|vl"
_PER_UNIT = r"pu|p\.u\.?"
_MAGNITUDE = "mag|magnitude|rms"
_ANGLES = "ang|angl|angles?|vang|vpa|vpha|v[ab]a|theta|deg|degrees?|°|rad|radians"
_FREQUENCIES = "freq|frequency|frequenz|m?hz|omega|spd|speed|rad/s|rad/sec"
_STATUSES = "stat|status|flags?|quality|qual"
_FLOW_UNITS = "amps?|arms|ka|[km]w|[km]va|[km]?vars?"
_CURRENTS = "curr|imag|iang|irms|ip[ma]|iph[ma]|im|i[abc][ma]?"
_DERIVED = "dfdt|df/dt|rocof|hz/s|digitals?|timecode|trigger|std|thd|unbalance|setpoint|temperature"
_DERIVED += "|(neg|negative|zero) seq(uence)?"
_BOOKKEEPING = "id|index|row|no|frame|sample|count|counter|event|term|soc|fracsec|time|date|timestamp|ms|utc|local"
_BOOKKEEPING += "|unnamed|level|comments?|notes?|units?"
_QUANTITY_WORD = re.compile(
    f"{_VOLTS}|{_PER_UNIT}|kv|{_MAGNITUDE}|{_ANGLES}|{_FREQUENCIES}|{_STATUSES}|va|delta|f|value"
)
_NO_PLACE = re.compile(f"{_QUANTITY_WORD.pattern}|{_FLOW_UNITS}|{_CURRENTS}|{_DERIVED}|current|power|[aipqw]")


def _anywhere(words: str) -> str:
    return rf"(^| )({words})( |$)"


def _at_either_end(words: str) -> str:
    return rf"^({words})( |$)| ({words})( \d+| {_PER_UNIT})*$"


# Tried in turn on a header's words. The last field is False where the word may as well be part of a place's name.
_RULES = [
    (re.compile(pattern), quantity, is_certain)
    for pattern, quantity, is_certain in (
        (rf"{_anywhere(_DERIVED)}|^({_BOOKKEEPING})( ({_BOOKKEEPING}|0))*$", OTHER, True),
        (rf"^(stat|status|quality) |(^| )({_STATUSES})( word| code| \d+)*$", STATUS, True),
        (_anywhere(_FLOW_UNITS), FLOW, True),
        (rf"(^| )({_VOLTS}|(?<!\d )kv)( ({_MAGNITUDE}|{_PER_UNIT}|\d+|[abc]))*$", VOLTAGE, True),
        (rf"{_anywhere(_CURRENTS)}|(^| )(i|c \d|current)( \w+)? ({_MAGNITUDE}|{_ANGLES})( |$)", FLOW, True),
        (r"(active|apparent) power|(^| )(currents?|power)( \d+| [abc]| factor| pu)*$", FLOW, True),
        (_anywhere(_FREQUENCIES), FREQUENCY, True),
        (_anywhere(_ANGLES), ANGLE, True),
        (_anywhere(f"{_VOLTS}|va ({_MAGNITUDE})"), VOLTAGE, True),
        (_at_either_end("va|delta"), ANGLE, False),
        (_at_either_end("f"), FREQUENCY, False),
        (_at_either_end("i|p|q|current|power"), FLOW, False),
        (_anywhere(f"kv|{_PER_UNIT}"), VOLTAGE, True),
    )
]
# A word, one that stands in its place in another channel's name, and what the first then means. Later rows win.
_MEANING_BESIDE = [
    ("va", "vb", "vm"),
    ("vca", "vcm", "angle"),
    ("a", "m", "angle"),
    ("a", "v", "amps"),
    ("a", "kv", "amps"),
    ("a", "b", "a"),
]


@dataclass(frozen=True)
class Channel:
    name: str
    short_name: str  # a voltage's name without the header rows that only tell its quantity
    quantity: str
    unit: str
    cells: tuple[str, ...] = ()  # all that stands above it
    is_certain: bool = True


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(text))


def bus_label(name: str) -> str:
    """A channel's name less the words for its quantity and unit: "Bus 7 V pu" gives "Bus 7"."""
    if name.isdigit():
        return name
    if (psse := _PSSE.fullmatch(name)) and psse[1] in _PSSE_QUANTITIES:
        return f"{psse[2]} {psse[4]}".strip()

    def without(word: re.Match[str]) -> str:
        is_rating = word[0].lower() == "kv" and name[: word.start()][-1:].isdigit()
        return "" if _QUANTITY_WORD.fullmatch(word[0].lower()) and not is_rating else word[0]

    stripped = re.sub(r"[(\[]\W*[)\]]", "", _WORD.sub(without, name))
    return name if stripped == name else re.sub(r"([ _.:-])[ _.:-]+", r"\1", stripped).strip(" _.:-/|")


def describe_channels(rows: Sequence[Sequence[str]]) -> list[Channel]:
    """The channels under header rows, of which the first is the likeliest to hold the names."""
    short_names, names = _join_names(rows)
    # Beside "Sub D" or "Sub G", the letter of "Sub F" or "Sub V" is no quantity.
    lettered = {words_of(name)[:-1] for name in names if re.search(r"(?<![^\W_])[degh]$", name, re.I)}
    spelt = {words_of(name) for name in names if not name.isdigit()}
    channels = []
    for name, short_name, *cells in zip(names, short_names, *rows, strict=True):
        if name.isdigit() and len(cells) == 1:
            channels.append(Channel(name, name, UNKNOWN, "", (name,)))
            continue
        words = words_of(name) or ("",)
        meanings = _by_neighbours(words, spelt) | (
            {words[-1]: "d"} if words[:-1] in lettered and len(words[-1]) == 1 else {}
        )
        qualified = " ".join([name, *(cell for cell in cells if cell != name and not names_a_place(cell))])
        readings = (_read(text, meanings) for text in (qualified, *cells))
        quantity, unit, is_certain = next((reading for reading in readings if reading[0]), (UNKNOWN, "", True))
        unit = "V" if quantity == VOLTAGE and not unit and "V" in cells[1:] else unit
        channels.append(
            Channel(name, short_name if quantity == VOLTAGE else name, quantity, unit, tuple(cells), is_certain)
        )
    return channels


def _by_neighbours(words: tuple[str, ...], others: set[tuple[str, ...]]) -> dict[str, str]:
    return {
        word: meaning
        for word, neighbour, meaning in _MEANING_BESIDE
        if word in words and tuple(neighbour if own == word else own for own in words) in others
    }


def _read(text: str, meanings: dict[str, str]) -> tuple[str, str, bool]:
    """The quantity that a header names, its unit, and whether the quantity is beyond doubt."""
    if psse := _PSSE.fullmatch(text):
        return *_PSSE_QUANTITIES.get(psse[1], (FLOW, "")), True
    bracketed = set(re.findall(r"[(\[] ?([^)\] ]*) ?[)\]]", text))
    if bracketed & {"-", "A", "W", "VA"}:
        return OTHER if "-" in bracketed else FLOW, "", True
    words = words_of(re.sub(r"(?i)(?<=\d)kv", "", text))  # 230kV is part of a name
    unit = next((_UNITS[word] for word in reversed(words) if word in _UNITS), "V" if "V" in bracketed else "")
    spelt = " ".join(meanings.get(word, word) for word in words_of(text))
    return next(((kind, unit, certain) for rule, kind, certain in _RULES if rule.search(spelt)), (UNKNOWN, "", True))


def names_a_place(cell: str) -> bool:
    return not all(map(_NO_PLACE.fullmatch, words_of(cell)))


def _join_names(rows: Sequence[Sequence[str]]) -> tuple[Sequence[str], Sequence[str]]:
    """Names from the rows that name places, and the same with what else it takes to tell the columns apart."""
    if len(rows) == 1:
        return rows[0], rows[0]
    places = [row for row in rows if 2 * sum(map(names_a_place, row)) >= max(1, sum(map(bool, row)))]
    distinct = [row for row in places if all(row) and len(set(row)) == len(row)]
    short_names = distinct[0] if distinct else _joined(places or rows)
    return short_names, _joined([short_names, *rows])


def _joined(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    names = rows[0]
    for row in rows[1:]:
        longer = [f"{name} {cell}".strip() for name, cell in zip(names, row, strict=True)]
        if len(set(longer) - {""}) > len(set(names) - {""}):
            names = longer
    return names
