"""Numbers and names as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from hdem_cli.measurements.types import Array

_PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(r"[-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?")
_DATE_OR_TIME = re.compile(r"\d:\d\d|^\d{1,4}([-/.])\d\d?\1\d\d|^\d\d?[- ][a-z]{3,9}[- ,]+\d\d|^\d{8}T\d{6}", re.I)
_GROUPED = {  # by decimal mark: a number whose thousands are set apart
    ".": r"[-+]?[1-9][0-9]{0,2}(?:[, '][0-9]{3})+(?:\.[0-9]*)?",
    ",": r"[-+]?[1-9][0-9]{0,2}(?:[. '][0-9]{3})+(?:,[0-9]*)?",
}
_FAILED_READING = re.compile(
    r"^(bad|nan|null|none|n/?a|error|no data|invalid|missing|shutdown|scan off)\b|time.?out|\bfail|^#|^-+$", re.I
)
FORMULA_START = "=+-@\t\r"

Rows = Sequence[Sequence[str]]


def tidy(cell: object) -> str:
    """A cell's text, less stray spaces and the apostrophe that keeps a spreadsheet from running it."""
    text = " ".join(unicodedata.normalize("NFC", str(cell)).replace("\0", "").split())
    return text[1:] if len(text) > 1 and text[0] == "'" and text[1] in FORMULA_START else text


def as_name(cell: str) -> str:
    """A bus number that a spreadsheet has saved as 101.0 or 1.01E+02 is still 101."""
    plain = unicodedata.normalize("NFKC", cell)
    if re.fullmatch(r"[0-9]{1,15}[.,]0+|[0-9](\.[0-9]+)?E\+0?[0-9]", plain, re.I):
        number = float(plain.replace(",", "."))
        return str(int(number)) if number.is_integer() else cell
    return plain if plain.isdecimal() else cell


def folded(name: str) -> str:
    """A name without its letter case and spacing, for comparing. "1_11" and "11_1" stay apart."""
    spaced = name.casefold().replace("_", " ")
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced) if " " in spaced else spaced


def kind_of(cell: str) -> str:
    """One of "blank", "date" (or time of day), "number" and "text"."""
    if not cell:
        return "blank"
    if _DATE_OR_TIME.search(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell)) else "text"


def has_fraction(cell: str) -> bool:
    """Whether a cell is a number such as 1.02, which is a reading and no name."""
    return bool(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", cell))


def is_failed_reading(cell: str) -> bool:
    """Whether text is what historians and spreadsheets write in place of a number."""
    return bool(_FAILED_READING.search(cell))


def filled_width(row: Sequence[str]) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def usual_kind(rows: Rows, column: int) -> str:
    """The kind of most of a column's last cells, blanks aside."""
    kinds = Counter(kind_of(row[column]) for row in rows[-30:] if row[column])
    return max(kinds, key=lambda kind: (kinds[kind], kind != "text"), default="blank")


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that the cells use; None if they are all like "1,234" and the separator is a comma too."""
    votes = {".": 0, ",": 0}
    comma_seen = False
    for cell in cells:
        mark = "," if cell.rfind(",") > cell.rfind(".") else "."
        if mark in cell and kind_of(cell) == "number":
            comma_seen |= mark == ","
            votes[mark] += not re.fullmatch(_GROUPED["." if mark == "," else ","], cell)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if not comma_seen:
        return "."
    return None if separator == "," else ","


def _plain_numbers(text: pd.Series) -> Array:
    plain = pa.array(text.where(text.str.fullmatch(_PLAIN)), pa.large_string())
    return np.array(plain.cast(pa.float64()).to_numpy(zero_copy_only=False))


def parse_numbers(text: pd.Series, decimal: str = ".") -> tuple[Array, Array]:
    """The numbers in a column of text, NaN elsewhere, and which cells hold something other than a number."""
    text = text.astype("str").fillna("").str.strip()
    numbers = _plain_numbers(text) if decimal == "." else np.full(len(text), np.nan)
    filled = (text != "").to_numpy()
    if len(rest := np.flatnonzero(np.isnan(numbers) & filled)):
        odd = text.iloc[rest].str.normalize("NFKC").str.replace("\u2212", "-")
        odd = odd.str.replace(r"(?i) *(k?v|p\.?u\.?|hz|deg|°)$", "", regex=True)
        ungrouped = odd.str.replace("[, ']" if decimal == "." else "[. ']", "", regex=True)
        numbers[rest] = _plain_numbers(odd.mask(odd.str.fullmatch(_GROUPED[decimal]), ungrouped).str.replace(",", "."))
    return numbers, np.isnan(numbers) & filled


def to_numbers(cells: pd.DataFrame, decimal: str) -> tuple[Array, Array]:
    """The cells as floats, NaN where they are none, and which cells hold something other than a finite number."""
    is_text = np.array([dtype.kind not in "fiub" for dtype in cells.dtypes], bool)
    numbers, unreadable = np.empty(cells.shape), np.zeros(cells.shape, bool)
    if not is_text.any():
        numbers[:] = cells.to_numpy(float, na_value=np.nan)
    else:
        numbers[:, ~is_text] = cells.loc[:, ~is_text].to_numpy(float, na_value=np.nan)
        stacked = pd.concat([column.astype("str") for _, column in cells.loc[:, is_text].items()], ignore_index=True)
        parsed, failed = parse_numbers(stacked, decimal)
        numbers[:, is_text], unreadable[:, is_text] = (part.reshape(is_text.sum(), -1).T for part in (parsed, failed))
    infinite = np.isinf(numbers)
    numbers[infinite] = np.nan
    return numbers, unreadable | infinite
