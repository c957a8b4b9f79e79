"""Which files a source names: one file, a folder, a glob, or a list of those."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from hdem_cli.errors import InputError

Source: TypeAlias = str | Path | pd.DataFrame | Sequence[str | Path]

PARQUET_SUFFIXES = (".parquet", ".pq")
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
_TEXT_SUFFIXES = (".csv", ".tsv")


def list_files(source: Source) -> list[Path]:
    """The files, each once, in the order given; those of a folder or glob in natural order."""
    if isinstance(source, pd.DataFrame):
        return []
    if not isinstance(source, str | Path | Sequence):
        raise InputError(f"measurements are a path or a DataFrame, not {type(source).__name__}")
    names = [source] if isinstance(source, str | Path) else source
    return list(dict.fromkeys(file for name in names for file in _expand(Path(name).expanduser())))


def _expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        found = _visible(list(path.iterdir()))
        # Text files count only where there is nothing else: beside CSV files they are notes.
        for suffixes in (_TEXT_SUFFIXES + PARQUET_SUFFIXES + HDF5_SUFFIXES, (".txt", ".dat")):
            if tables := [file for file in found if file.suffix.lower() in suffixes]:
                return tables
        raise InputError(f"{path} holds no CSV, Parquet or HDF5 file")
    # Brackets are more often part of a folder's name than a character class.
    for pattern in (str(path).replace("[", "[[]"), str(path)):
        if found := _visible([Path(name) for name in glob.glob(pattern, recursive=True)]):  # noqa: PTH207
            return found
    raise InputError(f"{path}: no such file")


def _visible(paths: list[Path]) -> list[Path]:
    def natural(path: Path) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]

    return sorted((path for path in paths if path.is_file() and not path.name.startswith((".", "~$"))), key=natural)
