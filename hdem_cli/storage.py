"""Writing files whole or not at all, and the format version that each stored file carries."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hdem_cli.errors import InputError

if TYPE_CHECKING:
    import h5py


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to; it becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


@contextmanager
def create_hdf5(path: Path, kind: str, version: int) -> Iterator["h5py.File"]:
    import h5py

    # HDF5 crashes the process if the disk fills while it empties a buffer on closing, so it gets no buffers.
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 0, 0, 0)
    with atomic(path) as partial:
        file = h5py.File(h5py.h5f.create(bytes(partial), fapl=access))
        try:
            file.attrs.update(format=f"hdem {kind}", format_version=version)
            yield file
            file.flush()
            file.close()
        except BaseException as error:
            with suppress(OSError, RuntimeError):
                file.close()
            # h5py raises several types for a failed write, and only their text is sure to hold the cause.
            if cause := re.search(rf"{re.escape(partial.name)}.*errno = (\d+)", str(error)):
                raise OSError(int(cause[1]), os.strerror(int(cause[1])), str(path)) from error
            raise


@contextmanager
def open_hdf5(path: Path, kind: str, version: int, or_unmarked: bool = False) -> Iterator["h5py.File"]:
    """Open a file that `create_hdf5` wrote, at format `version` or an earlier one.

    `or_unmarked` also admits a file that another program wrote, which names no hdem format.
    """
    import h5py

    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an hdem {kind}: it is not an HDF5 file")
    try:
        with h5py.File(path) as file:
            stated = str(file.attrs.get("format"))
            if stated.startswith("hdem ") or not or_unmarked:
                if stated != f"hdem {kind}":
                    raise InputError(f"{path} is not an hdem {kind}")
                if (found := file.attrs["format_version"]) > version:
                    raise InputError(f"{path} has format version {found}; upgrade hdem to open it")
            yield file
    except (KeyError, OSError) as error:
        # HDF5 reports a cut or corrupt file as an OSError with no errno.
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{path} is damaged: {error.args[0]}") from error


def check_output(path: Path, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file in it")
    if path.exists():
        if any(source and source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is also an input; choose another name for the output")
        if overwrite is not True:
            raise InputError(f"{path} exists; choose another name, or add overwrite=true")
    check_folder(path.parent)


def check_folder(folder: Path, remedy: str = "choose another folder") -> None:
    """Create `folder`, and refuse it if no file can be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}; {remedy}") from error
