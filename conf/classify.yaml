# Name the kind of each event from PMU, SCADA and merged data (the paper's Fig. 9).
#
#   hdem classify
#   hdem classify system=500bus method=fusion snr=25 seed=[0,1]
defaults:
  - common
  - system: 200bus
  - method: double
  - _self_

snr: [null, 25]        # dB, one or several; null is clean
seed: [0, 1, 2, 3, 4]  # one or several; each draws the PMU sites, scan times, noise, initial weights and folds
folds: 5               # of the cross-validation, which holds out whole events
repeats: 5             # of the cross-validation, with new folds each time
penetration: 0.05      # the share of buses with a PMU
scada_period: 0.5      # seconds between scans
scan_phase: random     # random: drawn for each event; onset: a scan falls inside every disturbance

# These three go to methods that have such a setting. null leaves the method's own.
window: null           # PMU frames in a network's input
net: null              # plain (the paper's) or centred (ours)
device: null           # auto, cpu or cuda

label: ${hydra:runtime.choices.method}  # the name of the method that makes the merged data
figures: true          # draw the accuracies
