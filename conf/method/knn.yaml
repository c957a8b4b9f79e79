# Each bus's mean reading at the scans whose PMU frames are most like this one.
# scripts/tune.py chose these values.
_target_: hdem_cli.recovery.knn.NearestNeighbours
components: 32           # principal components kept of each PMU frame
whitening: 0.0           # 0 leaves their variances, 1 makes them equal
neighbours: 2            # scans averaged
