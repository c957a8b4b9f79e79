# Withhold most of an event set, recover it with one method, and score the result.
#
#   hdem run method=double system=500bus
#   hdem run -m snr=25,15,10 method=double,em1 hydra/launcher=joblib
#   hdem run system.events=mine.h5 system.network=mine.raw method=network
defaults:
  - common
  - system: 200bus
  - method: double
  - _self_

penetration: 0.05   # the share of buses with a PMU
placement: random   # random, or greedy: chosen from the network case, as `hdem place` does
snr: 25             # dB, on both streams; null is clean
scada_period: 0.5   # seconds between scans
scan_phase: random  # random: drawn for each event; onset: a scan falls inside every disturbance
fit: pooled         # pooled: one model for all events; per_event: one for each
seed: 0             # draws the PMU sites, scan times, noise and initial weights

# These three go to methods that have such a setting. null leaves the method's own: 20, plain and auto.
window: null        # PMU frames in a network's input
net: null           # plain (the paper's) or centred (ours)
device: null        # auto, cpu or cuda

label: ${hydra:runtime.choices.method}  # the method's name in tables and figures
figures: true       # draw the MSE curve, and recovered against true voltage
