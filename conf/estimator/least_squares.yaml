# Least squares, on a known graph if there is one.
_target_: hdem_cli.identification.least_squares.LeastSquares
step: null  # seconds between the frames that are regressed on each other; null chooses it from the data
drift_period: null  # seconds that share one level; 0 for a constant level; null chooses it from the data
sensor_noise: true  # look for sensor noise, and remove its bias
order: null  # how many earlier frames predict the next; null chooses it from the data
