# Inertia, damping, susceptance and injections, with intervals, from PMUs at all buses or some. Needs network=.
_target_: hdem_cli.identification.swing.estimator.SwingEstimator
total_inertia: null  # the sum of every bus's inertia, pu s^2/rad; null gives ratios to it
drift_period: 10  # seconds over which each injection is taken to follow a parabola
restarts: 8  # the most new starts around hidden buses that come out unlike the others
most_steps: 60  # of each search
seed: 0
