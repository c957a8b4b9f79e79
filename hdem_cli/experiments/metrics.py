"""metrics.json: what one run measured."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hdem_cli.errors import InputError
from hdem_cli.storage import write_text

FILE_NAME = "metrics.json"
FORMAT = "hdem run"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Metrics:
    label: str
    seed: int
    snr: float | None
    conditions: dict[str, Any]  # the system, and every other setting that is not the method's
    method: dict[str, Any]  # its settings
    mse: float
    rmse_pu: float
    mse_by_kind: dict[str, float]
    mse_by_iteration: list[float]
    mse_by_event: list[float]
    event_kinds: list[str]
    pmu_buses: list[str]
    warnings: list[str]
    seconds: float
    fit_seconds: float
    versions: dict[str, str]

    def write(self, folder: Path) -> None:
        stored = {"format": FORMAT, "format_version": FORMAT_VERSION} | asdict(self)
        write_text(folder / FILE_NAME, json.dumps(stored, indent=2, allow_nan=False) + "\n")


def read_metrics(path: Path) -> Metrics | None:
    """None for a file of this name that another command or program wrote."""
    try:
        stored = json.loads(path.read_bytes())
        if not isinstance(stored, dict) or stored.pop("format", None) != FORMAT:
            return None
        if (version := stored.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; upgrade hdem to open it")
        return Metrics(**stored)
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}); delete that run, or run it again") from error


def find_metrics(folder: Path) -> list[Metrics]:
    """Every run under `folder`, oldest first."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    paths = sorted(folder.rglob(FILE_NAME), key=lambda path: (path.stat().st_mtime_ns, path))
    if not (found := [metrics for metrics in map(read_metrics, paths) if metrics]):
        raise InputError(f"{folder} holds no results of `hdem run`: there is no {FILE_NAME} of one in it")
    return found
