"""See a power grid's fast dynamics with few sensors."""

from importlib import import_module
from typing import Any

__all__ = ["identify", "monitor", "place", "recover"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `hdem --help` imports no numerical library.
    if name in __all__:
        return getattr(import_module(f"hdem_cli.workflows.{name}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
