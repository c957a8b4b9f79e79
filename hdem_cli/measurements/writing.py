"""Writing recovered voltages, one block at a time, as CSV, Parquet or HDF5."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from hdem_cli import storage
from hdem_cli.errors import InputError
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.side_tables import as_text
from hdem_cli.measurements.sources import HDF5_SUFFIXES, PARQUET_SUFFIXES
from hdem_cli.measurements.types import Recovery

KIND, FORMAT_VERSION = "recovery", 1
_CHUNK_VALUES = 250_000
_PLAIN_SECONDS = Clock()


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".csv", *PARQUET_SUFFIXES, *HDF5_SUFFIXES):
        raise InputError(f"out={path} should end in .csv, .parquet or .h5")
    if path.is_dir():
        raise InputError(f"out={path} is a folder; name a file")


def write_recovery(
    path: Path, blocks: Iterable[Recovery], clock: Clock = _PLAIN_SECONDS, units: Mapping[str, str] | None = None
) -> None:
    """Write the blocks in the format that the extension names. The file appears only when it is whole."""
    check_format(path)
    blocks = iter(blocks)
    first = next(blocks, None)
    if first is None:
        raise InputError(f"there is no frame to write to {path}")
    bus_units = [(units or {}).get(bus, "") for bus in first.buses]
    blocks = chain([first], blocks)
    if path.suffix.lower() in HDF5_SUFFIXES:
        _write_hdf5(path, blocks, clock, bus_units)
    elif path.suffix.lower() in PARQUET_SUFFIXES:
        _write_parquet(path, blocks, clock, bus_units)
    else:
        _write_csv(path, blocks, clock)


def _write_hdf5(path: Path, blocks: Iterator[Recovery], clock: Clock, units: Sequence[str]) -> None:
    import h5py

    with storage.create_hdf5(path, KIND, FORMAT_VERSION) as file:
        file.attrs.update(clock=clock.style.kind, timezone=str(clock.zone or ""))
        for block in blocks:
            if "bus" not in file:
                file.create_dataset("bus", data=list(block.buses), dtype=h5py.string_dtype())
                file.create_dataset("unit", data=list(units), dtype=h5py.string_dtype())
            std = None if block.std is None else block.std.astype(np.float32)
            for name, values in (
                ("time", clock.seconds(block.time)),
                ("vm", block.mean.astype(float, copy=False)),
                ("vm_std", std),
            ):
                if values is None:
                    continue
                row = values.shape[1:]
                if name not in file:
                    rows = max(1, min(len(values), _CHUNK_VALUES // len(block.buses)))
                    file.create_dataset(name, (0, *row), values.dtype, maxshape=(None, *row), chunks=(rows, *row))
                written = len(file[name])
                file[name].resize(written + len(values), axis=0)
                file[name][written:] = values


def _column_names(block: Recovery) -> list[str]:
    """Time, each bus, then each bus's standard deviation. A bus keeps its name; ours give way."""
    taken = set(block.buses)

    def free(name: str) -> str:
        return free(name + "_") if name in taken else name

    return [free("time"), *block.buses, *(free(f"{bus}_std") for bus in block.buses if block.std is not None)]


def _as_table(block: Recovery, stamps: pa.Array, mean_type: type) -> pa.Table:
    columns = list(np.ascontiguousarray(block.mean.T, mean_type))
    if block.std is not None:
        columns += list(np.ascontiguousarray(block.std.T, np.float32))
    return pa.table([stamps, *(pa.array(column, from_pandas=True) for column in columns)], _column_names(block))


def _write_parquet(path: Path, blocks: Iterator[Recovery], clock: Clock, units: Sequence[str]) -> None:
    import pyarrow.parquet

    tables = (_as_table(block, pa.array(clock.stamps(block.time)), float) for block in blocks)
    first = next(tables)
    details = {"format": f"hdem {KIND}", "format_version": str(FORMAT_VERSION), "units": json.dumps(units)}
    schema = first.schema.with_metadata(details)
    with (
        storage.atomic(path) as partial,
        pyarrow.parquet.ParquetWriter(
            partial, schema, use_dictionary=False, write_statistics=schema.names[:1]
        ) as writer,
    ):
        for table in chain([first], tables):
            writer.write_table(table)


def _write_csv(path: Path, blocks: Iterator[Recovery], clock: Clock) -> None:
    import csv
    import io

    import pyarrow.csv

    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with storage.atomic(path) as partial, partial.open("wb") as file:
        for block in blocks:
            if not file.tell():
                header = io.StringIO()
                csv.writer(header, lineterminator="\n").writerow(map(as_text, _column_names(block)))
                file.write(header.getvalue().encode())
            # Single precision prints 7 or 8 digits: finer than any sensor, and half the text.
            pyarrow.csv.write_csv(_as_table(block, _stamp_text(block, clock), np.float32), file, options)


def _stamp_text(block: Recovery, clock: Clock) -> pa.Array:
    stamps = clock.stamps(block.time)
    if stamps.dtype.kind == "f":  # pyarrow would print epoch milliseconds with an exponent
        return pa.array([np.format_float_positional(stamp, trim="-") for stamp in stamps])
    return pa.array(stamps)
