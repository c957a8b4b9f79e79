"""A model as HDF5: each field of `Model` is an attribute, a dataset or a group of the same name."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.identification.interface import BusChannels, Edges, Injections, Model, Parameters
from hdem_cli.storage import create_hdf5, open_hdf5

KIND, VERSION = "model", 1
_PARTS: dict[str, Any] = {
    "edges": Edges,
    "hidden_edges": Edges,
    "parameters": Parameters,
    "injections": Injections,
    "bus_channels": BusChannels,
}


def write_model(path: Path, model: Model) -> None:
    with create_hdf5(path, KIND, VERSION) as file:
        _write(file, vars(model))


def read_model(path: Path) -> Model:
    with open_hdf5(path, KIND, VERSION) as file:
        stored = _read(file)
    del stored["format"], stored["format_version"]
    try:
        return Model(**stored | {name: part(**stored[name]) for name, part in _PARTS.items() if name in stored})
    except TypeError as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _write(group: h5py.Group, fields: Mapping[str, Any]) -> None:
    for name, value in fields.items():
        if is_dataclass(value):
            _write(group.create_group(name), vars(value))
        elif isinstance(value, Mapping):
            _write(group.create_group(name), value)
        elif isinstance(value, tuple):
            group.create_dataset(name, data=np.array(value, dtype=object), dtype=h5py.string_dtype())
        elif isinstance(value, np.ndarray):
            group[name] = value
        elif value is not None:
            group.attrs[name] = value


def _read(group: h5py.Group) -> dict[str, Any]:
    fields = {name: np.asarray(value).item() for name, value in group.attrs.items()}
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            fields[name] = _read(item)
        else:
            fields[name] = tuple(item.asstr()[()]) if h5py.check_string_dtype(item.dtype) else item[()]
    return fields
