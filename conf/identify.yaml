# Learn a linear dynamic model, with its graph, parameters and oscillation modes, from ambient data.
#
#   hdem identify data=ambient.csv                    # any multivariate series
#   hdem identify data=ambient.csv network=case.raw   # angles and frequencies: inertia, damping, susceptance
#   hdem identify system=case39 hidden=0.3            # no data: simulate a test bed, and score against its truth
#   hdem identify -m system=hubs estimator=l1,sparse_low_rank,rank_l0 seed=0,1,2
defaults:
  - common
  - estimator: null  # by default swing for a grid, em for a graph with hidden nodes, otherwise least_squares
  - optional system: case39  # the test bed: a grid (case39, 200bus, 500bus), a sparse process (var), or hubs
  - _self_

data: null  # the series: CSV, Parquet or HDF5; a file, a folder or a glob
network: null  # the grid's MATPOWER or PSS/E case; without data, the case to simulate on
graph: null  # a CSV of known edges (source, target); a node that is no channel is hidden
channels: null  # a CSV (channel, bus) of the channels to use
timezone: null  # the zone of time stamps that name none
dayfirst: null  # whether 03/04/2024 is in April
total_inertia: null  # the sum of all inertias; without it, parameters are ratios to that sum
out: null  # a folder for the results; by default the run's own
overwrite: false  # replace results that are in `out`
plots: true  # draw the modes, the graph and the parameters

# The test bed, used when there is no data.
system: ${hydra:runtime.choices.system}  # its name; hubs is var with two hidden nodes that drive most others
hidden: 0.0  # the share of buses or nodes that is not observed
duration: null  # seconds; by default 600 for a grid, and at one frame a second 10000 for var and 3000 for hubs
seed: 0
known_graph: true  # whether the estimators that can use the true graph are given it
noise: null  # sensor noise: for a grid a multiple of a PMU's (by default 1), otherwise a standard deviation (0)
nodes: 40  # of var and hubs
drift: 0.0  # of a grid: the size of its slowly moving injections, pu
uneven: 1.0  # of a grid: each bus's power noise is up to this many times greater or smaller
