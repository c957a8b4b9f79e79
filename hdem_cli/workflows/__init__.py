"""Read, fit, write, report: the Python API."""
