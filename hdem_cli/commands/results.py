"""The paths of a command that reads series and writes a folder of results."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from hdem_cli.errors import InputError
from hdem_cli.measurements.sources import list_files
from hdem_cli.storage import check_output


def split_settings(
    settings: dict[str, Any], folder: Path, series: Collection[str], files: Collection[str], results: Collection[str]
) -> tuple[dict[str, Any], Path]:
    """The workflow's arguments, and a folder in which `results` replace no input and nothing unasked.

    `series` are the keys that may name several files, and `files` those that name one.
    """
    arguments = {key: value for key, value in settings.items() if key not in ("out", "overwrite", "plots")}
    inputs = []
    for key in (*series, *files):
        if (given := arguments[key]) is not None:
            arguments[key] = [str(path) for path in given] if key in series and isinstance(given, list) else str(given)
            inputs += list_files(arguments[key]) if key in series else [Path(arguments[key])]
    out = folder if settings["out"] is None else Path(str(settings["out"]))
    if out.suffix.lower() in (".h5", ".csv") or out.is_file():
        raise InputError(f"out={out}: the results are several files, so give a folder")
    for name in results:
        check_output(out / name, settings["overwrite"] or out == folder, inputs)
    return arguments, out
