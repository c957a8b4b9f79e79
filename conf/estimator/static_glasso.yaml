# A baseline: the graphical lasso on frames taken as independent.
_target_: hdem_cli.identification.static_glasso.StaticGlasso
step: null  # seconds between the frames that are regressed on each other; null chooses it from the data
drift_period: null  # seconds that share one level; 0 for a constant level; null chooses it from the data
penalty: 1.25  # as a multiple of the level that noise alone reaches
