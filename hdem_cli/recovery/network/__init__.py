"""Recovery with the power-flow case: locate each fault from the PMUs, and let the network give every other bus."""

from hdem_cli.recovery.network.method import NetworkRecovery

__all__ = ["NetworkRecovery"]
