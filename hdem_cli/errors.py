"""The error that users see."""

from importlib import import_module
from typing import Any


class InputError(ValueError):
    """A file or setting that cannot be used. The message is one line that names the cause and the remedy."""


def import_extra(module: str, extra: str) -> Any:
    """Import a module that only an optional extra installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs {error.name}, which is optional; in hdem\'s source folder, run: pip install ".[{extra}]"'
        ) from error
