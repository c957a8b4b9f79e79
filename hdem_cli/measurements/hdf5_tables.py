"""The columns of an HDF5 file. Nothing in it is unpickled."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements.time_columns import is_time_heading
from hdem_cli.measurements.types import Array

_LAYOUTS = "a `time` dataset beside one dataset a channel, or beside `bus` (names) and `vm` (frames x buses)"


def read_hdf5(path: Path, rows_at_once: Callable[[int, int], int]) -> Iterator[pd.DataFrame]:
    """Yield the file as pieces of one table. `rows_at_once` is told its numbers of rows and columns."""
    try:
        with h5py.File(path) as file:
            datasets: dict[str, h5py.Dataset] = {}
            file.visititems(
                lambda name, item: datasets.update({name: item}) if isinstance(item, h5py.Dataset) else None
            )
            length, parts = _find_parts({name: data for name, data in datasets.items() if data.ndim}, path)
            step = rows_at_once(length, sum(len(names) for names, _ in parts))
            for start in range(0, max(length, 1), step):
                pieces = [_read(names, data, slice(start, start + step), length) for names, data in parts]
                yield pd.concat(pieces, axis=1)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged or is not an HDF5 file") from error


def _leaf(name: str) -> str:
    return name.rsplit("/", 1)[-1]


def _find_parts(datasets: dict[str, Any], path: Path) -> tuple[int, list[tuple[list[str], Any]]]:
    """The number of rows, and each dataset with the names of the columns that it holds."""
    if any("PSEUDOATOM" in data.attrs or "values_block_0" in (data.dtype.names or ()) for data in datasets.values()):
        raise InputError(f"{path} holds pickled objects, which are not safe to load; write it with to_parquet instead")
    if blocks := [
        name for name in datasets if _leaf(name).startswith("block") and name.endswith("_items")
    ]:  # from pandas
        index = datasets.get(blocks[0].replace(_leaf(blocks[0]), "axis1"))
        if index is None or len({name.rsplit("/", 1)[0] for name in blocks}) > 1:
            raise InputError(f"{path} should hold one DataFrame with a plain index")
        parts = [(_names(datasets[name]), datasets[name.replace("_items", "_values")]) for name in blocks]
        has_time = any(is_time_heading(name) for names, _ in parts for name in names)
        return len(index), parts if has_time else [(["time"], index), *parts]
    if records := [data for data in datasets.values() if data.dtype.names]:
        return len(records[0]), [(list(records[0].dtype.names), records[0])]
    times = [name for name, data in datasets.items() if data.ndim == 1 and is_time_heading(_leaf(name))]
    if len({name.removesuffix(_leaf(name)) for name in times}) != 1:
        raise InputError(f"{path} should hold {_LAYOUTS}")
    length = len(datasets[times[0]])
    matrices = {name: data for name, data in datasets.items() if data.ndim == 2 and length in data.shape}
    matrices = {name: data for name, data in matrices.items() if not name.endswith("_std")}
    if not matrices:
        leaves = [_leaf(name) for name in datasets]
        short = len(set(leaves)) == len(leaves)
        return length, [
            ([_leaf(name) if short else name], data) for name, data in datasets.items() if data.shape == (length,)
        ]
    parts = [([_leaf(times[0])], datasets[times[0]])]
    for name, matrix in matrices.items():
        labels = [
            key for key, data in datasets.items() if data.shape == (matrix.size // max(length, 1),) and key not in times
        ]
        labels.sort(key=lambda key: (_leaf(key) != "bus", "unit" in key, datasets[key].dtype.kind not in "SO"))
        if not labels:
            raise InputError(f"{path} has no names for the columns of {name}; it should hold {_LAYOUTS}")
        suffix = "" if len(matrices) == 1 or _leaf(name) == "vm" else f" {_leaf(name)}"
        parts.append(([label + suffix for label in _names(datasets[labels[0]])], matrix))
    return length, parts


def _text(values: Array) -> Array:
    return np.char.decode(values.astype(bytes), "utf-8") if values.dtype.kind in "SO" else values


def _names(data: Any) -> list[str]:
    return [str(name) for name in _text(data[:])]


def _read(names: list[str], data: Any, rows: slice, length: int) -> pd.DataFrame:
    values = data[rows] if len(data) == length else data[:, rows].T
    if values.dtype.names:
        return pd.DataFrame({name: _text(values[name]) for name in names})
    stored = data.attrs.get("kind", data.attrs.get("value_type", b""))  # how pandas marks its dates
    stored = stored.decode() if isinstance(stored, bytes) else str(stored)
    if not stored.startswith(("datetime64", "timedelta64")):
        return pd.DataFrame(_text(values), columns=names)
    unit = next((unit for unit in ("us", "ms", "s") if f"[{unit}" in stored), "ns")
    dates = pd.DataFrame(values.view(f"{stored.split('[')[0]}[{unit}]"), columns=names)
    return dates.apply(lambda column: column.dt.tz_localize("UTC")) if "tz" in data.attrs else dates
