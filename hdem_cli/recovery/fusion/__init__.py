"""Recovery with no network model: each bus follows the PMUs, and its own scans correct it."""

from hdem_cli.recovery.fusion.method import Fusion

__all__ = ["Fusion"]
