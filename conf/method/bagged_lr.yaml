# The mean of ridge regressions on the PMUs' current frame, each on a bootstrap sample of the scans.
# scripts/tune.py chose these values.
_target_: hdem_cli.recovery.bagged_lr.BaggedRegression
components: 32           # principal components kept of each PMU frame
whitening: 0.75          # 0 leaves their variances, 1 makes them equal
bags: 30                 # regressions averaged; 1 is one ridge regression on all scans
penalty: 0.016           # on the squared weights
seed: 0                  # of the samples
