"""The rows of a text table, whatever separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements.cells import tidy

ENCODING = "utf-8-sig"
_TIDY = re.compile(r"[\w.,:+-]*", re.ASCII)  # testing a whole row saves time on very wide ones
_SEPARATORS = "\t;|,"  # the comma last: it may be a decimal mark


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the ways in which reading text fails into one line."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (csv.Error, pd.errors.ParserError) as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise too_many_cells(str(path), int(line[1])) from error
        raise InputError(f"{path} is not a table: {tidy(error)}") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


def too_many_cells(source: str, row: int) -> InputError:
    return InputError(
        f"{source}, row {row} has more cells than the header; is there a stray separator or a decimal comma?"
    )


def read_lines(path: Path, most_lines: int, most_characters: int) -> list[str]:
    lines: list[str] = []
    with explained(path), path.open(encoding=ENCODING) as file:
        for line in file:
            lines.append(line)
            most_characters -= len(line)
            if len(lines) >= most_lines or most_characters < 0:
                break
    return lines


def _cells(lines: list[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = [line.strip() for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into the same number of cells; a space if there is none."""

    def agreeing_lines(separator: str) -> int:
        holding = [line for line in lines if separator in line]
        widths = Counter(len(row) for row in _cells(holding, separator) if len(row) > 1)
        return max(widths.values(), default=0) + sum(widths.values())

    best = max(_SEPARATORS, key=agreeing_lines)
    spaced = sum(len(line.split()) > 1 for line in lines)
    found = sum(best in line for line in lines)
    return " " if spaced > 2 * found else best


def split_rows(lines: list[str], separator: str) -> list[list[str]]:
    """The tidied cells of each row, every row as wide as the widest."""
    rows = [row if _TIDY.fullmatch("".join(row)) else list(map(tidy, row)) for row in _cells(lines, separator)]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]
