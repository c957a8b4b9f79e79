"""Methods that recover full-rate voltages, behind the interface in `interface`."""
