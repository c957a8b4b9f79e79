# Make tables and figures from a folder of `hdem run` results.
#
#   hdem report outputs/run
#   hdem report outputs/run baseline=double
defaults:
  - common
  - _self_

runs: outputs/run   # searched at any depth; the report goes in its subfolder `report`
baseline: null      # a method to compare every other with, on the same seeds and events
out: null           # another folder for the report
