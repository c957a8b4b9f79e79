# l1 plus nuclear norm, for an unknown graph with a few hidden hubs.
_target_: hdem_cli.identification.sparse_low_rank.SparseLowRank
step: null  # seconds between the frames that are regressed on each other; null chooses it from the data
drift_period: null  # seconds that share one level; 0 for a constant level; null chooses it from the data
rank: null  # the number of hidden nodes; null chooses it from the data
penalty: 1.0  # on edges, as a multiple of the level that noise alone reaches
rank_penalty: 1.0  # on the low-rank part, likewise
