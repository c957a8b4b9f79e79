# A baseline: the symmetric solution of Lyapunov's equation.
_target_: hdem_cli.identification.lyapunov.Lyapunov
step: null  # seconds between the frames that are regressed on each other; null chooses it from the data
drift_period: null  # seconds that share one level; 0 for a constant level; null chooses it from the data
