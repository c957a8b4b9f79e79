# Rank the buses at which new PMUs would cut the expected error most, from the power-flow case alone.
#
#   hdem place                                           # the bundled 200-bus case
#   hdem place network=case.raw count=10 existing=[12,45,101]
defaults:
  - common
  - _self_

network: null  # the power-flow case: MATPOWER .m, or PSS/E .raw or .rawx
count: 10  # how many new PMUs
existing: null  # the buses that have one already, by number or name
candidates: null  # the buses that may get one; by default all
outages: null  # branches to leave out, as [4-7,12-15:2] or a CSV file
