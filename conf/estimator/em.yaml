# Expectation-maximisation, for a known graph with hidden nodes.
_target_: hdem_cli.identification.em.Em
step: null  # seconds between the frames that the graph joins; null for one frame
drift_period: null  # seconds that share one level; 0 for a constant level; null chooses it from the data
restarts: 4  # random starts, of which the best is kept
iterations: 600  # the most for one start
seed: 0
