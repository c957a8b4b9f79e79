# Explicit rank plus forward-backward search, for an unknown graph with a few hidden hubs.
_target_: hdem_cli.identification.rank_l0.RankL0
step: null  # seconds between the frames that are regressed on each other; null chooses it from the data
drift_period: null  # seconds that share one level; 0 for a constant level; null chooses it from the data
rank: null  # the number of hidden nodes; null chooses it from the data
