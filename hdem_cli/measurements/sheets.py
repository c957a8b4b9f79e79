"""One file or DataFrame, opened: its layout, and its rows in pieces small enough to hold."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements import delimited, limits
from hdem_cli.measurements.cells import Rows, decimal_mark, filled_width, tidy
from hdem_cli.measurements.headers import STATUS
from hdem_cli.measurements.layout import Layout, find_layout
from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.sources import HDF5_SUFFIXES, PARQUET_SUFFIXES, Source, list_files
from hdem_cli.measurements.time_columns import is_time_heading

_CELLS_AT_ONCE = 3_000_000
_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 10_000


@dataclass(frozen=True)
class Sheet:
    name: str  # for messages
    label: str  # to tell its channels from those of other files
    layout: Layout
    sample: Rows  # its first rows of data, as text
    decimal: str
    first_number: int  # what the user calls its first row of data
    pieces: Callable[[], Iterator[pd.DataFrame]]  # with columns numbered from 0


def open_sheets(source: Source, key: str) -> list[Sheet]:
    if isinstance(source, pd.DataFrame):
        return [_open_frames(f"the {key} DataFrame", key, partial(_slices, source))]
    files = list_files(source)
    if not files:
        raise InputError(f"{key}= names no file")
    stems_differ = len({file.stem for file in files}) == len(files)
    return [_open_file(file, file.stem if stems_differ else f"{file.parent.name}/{file.stem}") for file in files]


def _open_file(path: Path, label: str) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods", ".gz", ".zip"):
        raise InputError(f"{path} is a workbook or an archive; save or unpack it as CSV")
    if suffix in PARQUET_SUFFIXES:
        return _open_frames(str(path), label, partial(_read_parquet, path))
    if suffix in HDF5_SUFFIXES:
        from hdem_cli.measurements.hdf5_tables import read_hdf5

        return _open_frames(str(path), label, partial(read_hdf5, path))
    return _open_text(path, label)


def _decimal(rows: Rows, layout: Layout, separator: str, name: str) -> str:
    columns = [*layout.values[:200], *layout.time.stamps[:1]]
    mark = decimal_mark(
        (row[column] for row in rows[:: 1 + len(rows) * len(columns) // 2000] for column in columns), separator
    )
    if mark is None:
        raise InputError(
            f"{name}: a number such as 1,234 could hold a decimal or a thousands comma; save it with neither"
        )
    return mark


def _open_text(path: Path, label: str) -> Sheet:
    lines = delimited.read_lines(path, _SAMPLE_ROWS, 5_000_000)
    with delimited.explained(path):
        separator = delimited.find_separator(lines[:60])
        widest = max((line.count(separator) for line in lines), default=0)
        check_size(str(path), channels=widest // 2 if separator == " " else widest)
        wanted = max(12, _SAMPLE_CELLS // (widest + 1)) + sum(
            2 * line.count(separator) < widest or line.isspace() for line in lines
        )
        rows = delimited.split_rows(lines[:wanted], separator)
    layout = find_layout(rows, str(path))
    sample = rows[layout.first_row :]
    decimal = _decimal(sample, layout, separator, str(path))
    if not layout.keys and path.stat().st_size > limits.MAX_FRAMES * min(len(line) for line in lines[-5:]):
        with path.open("rb") as file:
            count = sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 24), b""))
        check_size(str(path), frames=count - layout.first_row)
    width = max(map(filled_width, layout.header))
    width = max(width, *(column + 1 for column in [*layout.values, *layout.time.all, 0]))
    pieces = partial(_read_text, path, layout, separator, decimal, width, max(width, len(rows[0])) + 1)
    return Sheet(str(path), label, layout, sample, decimal, layout.first_row + 1, pieces)


def _read_text(
    path: Path, layout: Layout, separator: str, decimal: str, width: int, room: int
) -> Iterator[pd.DataFrame]:
    as_text = [*layout.keys, *(layout.time.all if layout.time.is_dated else [])]
    as_text += [
        column for column, channel in zip(layout.values, layout.channels, strict=True) if channel.quantity == STATUS
    ]
    with delimited.explained(path), path.open(encoding=delimited.ENCODING) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        for piece in pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=range(room),
            index_col=False,
            skiprows=layout.first_row,
            skip_blank_lines=False,  # so that row numbers stay the file's
            skipinitialspace=True,
            decimal=decimal if decimal != separator else ".",
            dtype=dict.fromkeys(as_text, object) or None,
            keep_default_na=False,
            na_values=[""],
            chunksize=max(1, _CELLS_AT_ONCE // room // (3 if layout.keys else 1)),
            low_memory=False,
        ):
            if (spilt := piece.iloc[:, width].notna() & piece[min(layout.time.stamps, default=0)].notna()).any():
                raise delimited.too_many_cells(str(path), spilt.idxmax() + layout.first_row + 1)
            yield piece


RowsAtOnce = Callable[[int, int], int]


def _slices(frame: pd.DataFrame, rows_at_once: RowsAtOnce) -> Iterator[pd.DataFrame]:
    step = rows_at_once(*frame.shape)
    has_time = any(is_time_heading(str(cell)) for name in frame.columns for cell in _levels(name))
    for start in range(0, max(len(frame), 1), step):
        yield _with_index(frame.iloc[start : start + step], has_time)


def _levels(name: object) -> tuple[object, ...]:
    return name if isinstance(name, tuple) else (name,)


def _with_index(frame: pd.DataFrame, has_time: bool) -> pd.DataFrame:
    """Move the index into the columns, unless it only numbers the rows."""
    index = frame.index
    if index.names == [None]:
        if has_time or (index.dtype.kind == "i" and len(frame) and any(dtype.kind == "M" for dtype in frame.dtypes)):
            return frame
        if isinstance(index, pd.RangeIndex) and index.step == 1:
            return frame
        frame = frame.rename_axis("time")
    return frame.reset_index(allow_duplicates=True)


def _read_parquet(path: Path, rows_at_once: RowsAtOnce) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
            step = rows_at_once(file.metadata.num_rows, file.metadata.num_columns)
            has_time = any(map(is_time_heading, file.schema_arrow.names))
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns") or [None]
            for number, batch in enumerate(file.iter_batches(step, use_threads=False)):
                piece = batch.to_pandas(use_threads=False)
                if isinstance(counted := index[0], dict):  # pandas stores an evenly spaced index as its ends
                    whole = pd.RangeIndex(counted["start"], counted["stop"], counted["step"], name=counted["name"])
                    piece.index = whole[number * step : number * step + len(piece)]
                yield _with_index(piece, has_time and any(is_time_heading(str(name)) for name in piece.columns))
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path} is damaged or is not a Parquet file") from error
    finally:
        pyarrow.default_memory_pool().release_unused()


def _open_frames(name: str, label: str, read: Callable[[RowsAtOnce], Iterator[pd.DataFrame]]) -> Sheet:
    length = 0

    def sample_size(rows: int, columns: int) -> int:
        nonlocal length
        length = rows
        check_size(name, channels=columns - 1, values=rows * columns)
        return min(_SAMPLE_ROWS, max(12, _SAMPLE_CELLS // max(columns, 1)))

    first = next(read(sample_size), pd.DataFrame())
    header = [[tidy(cell) for cell in row] for row in zip(*map(_levels, first.columns), strict=True)]
    cells = first.astype(object).to_numpy()
    sample = [
        ["" if blank else _as_typed(cell) for cell, blank in zip(*row, strict=True)]
        for row in zip(cells, pd.isna(cells), strict=True)
    ]
    layout = find_layout([*header, *sample], name, len(header))
    check_size(name, frames=0 if layout.keys else length)

    def pieces() -> Iterator[pd.DataFrame]:
        for piece in read(lambda _, columns: max(1, _CELLS_AT_ONCE // 3 // columns)):
            yield piece.set_axis(range(piece.shape[1]), axis=1)

    return Sheet(name, label, layout, sample, _decimal(sample, layout, ";", name), 1, pieces)


def _as_typed(cell: object) -> str:
    return str(cell.total_seconds() if isinstance(cell, pd.Timedelta) else cell).strip()
