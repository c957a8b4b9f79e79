"""Estimators of the linear dynamic model, behind the interface in `interface`."""
