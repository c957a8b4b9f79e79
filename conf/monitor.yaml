# Report when new data stops fitting a model, and rank the lines, nodes and sensors that could be to blame.
#
#   hdem monitor model=model.h5 data=new.csv        # model.h5 comes from hdem identify
#   hdem monitor anomaly=oscillation hidden=0.3     # no files: fit a test bed, then let something go wrong in it
defaults:
  - common
  - optional system: case39
  - _self_

model: null  # the model.h5 that hdem identify wrote
data: null  # the new series, with the model's channels: CSV, Parquet or HDF5; a file, a folder or a glob
reference: null  # a series known to be clean; thresholds rise above all in it, for a model that fits only roughly
false_alarms: 0.1  # the most to expect in an hour of data that follows the model
window: null  # seconds judged at a time; by default 10, or 200 of the model's steps if that is longer
channels: null  # a CSV (channel, bus), as given to hdem identify
timezone: null  # the zone of time stamps that name none
dayfirst: null  # whether 03/04/2024 is in April
out: null  # a folder for the results; by default the run's own
overwrite: false  # replace results that are in `out`
plots: true  # draw the evidence and the suspects

# The test bed, used when there are no files.
system: ${hydra:runtime.choices.system}  # case39, 200bus or 500bus
network: null  # a case file, in place of the system's
hidden: 0.0  # the share of buses with no PMU
anomaly: line  # line, oscillation, stuck, offset, replay, or null for none; it starts half way
where: null  # the line (such as 4-5) or the bus; by default one at random
size: null  # the share that a line loses (0.1), an oscillation in pu (0.02), or an angle's offset in rad (0.002)
duration: 240  # seconds to watch, after 600 to fit on
seed: 0
