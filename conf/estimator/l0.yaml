# Forward-backward search, for an unknown sparse graph with every node observed.
_target_: hdem_cli.identification.l0.L0
step: null  # seconds between the frames that are regressed on each other; null chooses it from the data
drift_period: null  # seconds that share one level; 0 for a constant level; null chooses it from the data
sensor_noise: true  # look for sensor noise, and remove its bias
