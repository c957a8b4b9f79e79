"""The record that each job of a sweep keeps in its folder, so that a second run does only what is missing."""

import glob
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hdem_cli.errors import InputError
from hdem_cli.resources import locate
from hdem_cli.storage import write_text

RECORD_FILE = "job.json"
FORMAT_VERSION = 1
MAX_LABEL = 100
KILLED = "its process was killed, perhaps for memory or time"


class Status(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True)
class Record:
    overrides: list[str]
    fingerprint: str
    status: str = Status.WAITING
    error: str | None = None
    format_version: int = FORMAT_VERSION


def read(folder: Path) -> Record | None:
    path = folder / RECORD_FILE
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format version {stored['format_version']}; upgrade hdem to resume this sweep")
        return Record(**stored)
    except (FileNotFoundError, json.JSONDecodeError, UnicodeError, KeyError, TypeError):
        return None  # the job is simply done again


def begin(folder: Path, record: Record) -> None:
    """Empty the job's folder, so that no stale result outlives a failure."""
    if (folder / RECORD_FILE).exists():
        shutil.rmtree(folder)
    _write(folder, record)


def mark(folder: Path, status: Status, error: str | None = None) -> None:
    if record := read(folder):
        _write(folder, replace(record, status=status, error=error))


def status(folder: Path) -> str:
    record = read(folder)
    return record.status if record else Status.WAITING


def is_finished(folder: Path) -> bool:
    return status(folder) in (Status.DONE, Status.FAILED)


def folder_name(overrides: Sequence[str]) -> str:
    """The same overrides, in any order, name the same folder."""
    identity = identifying(overrides)
    pairs = (override.partition("=") for override in identity)
    words = (f"{key}-{Path(value).name}".replace("'", "") for key, _, value in pairs)
    label = re.sub(r"[^A-Za-z0-9_.-]+", "", "_".join(words)).lstrip(".-")[:MAX_LABEL]
    return f"{label or 'defaults'}_{digest(identity)}"


def identifying(overrides: Sequence[str]) -> list[str]:
    """The overrides that decide a result."""
    return sorted(override for override in overrides if not re.match(r"\+*(overwrite=|hydra[./])", override))


def fingerprint(settings: Mapping[str, Any]) -> str:
    """Changes with the settings, the files they name, the source of each `_target_`, and hdem's version."""
    inputs = {key: value for key, value in settings.items() if key not in ("out", "overwrite")}
    out = Path(str(settings.get("out")))  # it may lie in a folder of inputs
    files = [path for path in _named_files(inputs) if path.absolute() != out.absolute()]
    stamps = [(path.name, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]
    return digest([inputs, out, stamps, _version()], length=32)


def digest(value: Any, length: int = 8) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:length]


def _write(folder: Path, record: Record) -> None:
    write_text(folder / RECORD_FILE, json.dumps(asdict(record), indent=2) + "\n")


def _named_files(value: Any, key: str = "") -> Iterator[Path]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _named_files(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _named_files(item)
    elif key == "_target_":
        yield from _source_file(str(value))
    elif isinstance(value, str) and value:
        for name in [str(locate(value)), *sorted(glob.glob(value))]:  # noqa: PTH207 (Path.glob needs a root)
            # os.path, because any text may come here, and pathlib raises on a name that is too long.
            inside = sorted(Path(name).iterdir()) if os.path.isdir(name) else [Path(name)]  # noqa: PTH112
            yield from filter(os.path.isfile, inside)


@cache
def _source_file(target: str) -> list[Path]:
    try:
        found = find_spec(target.partition(":")[0] if ":" in target else target.rpartition(".")[0])
    except (ImportError, ValueError):
        return []  # the job itself reports it
    return [Path(found.origin)] if found and found.has_location and found.origin else []


@cache
def _version() -> str:
    return version("hdem")
