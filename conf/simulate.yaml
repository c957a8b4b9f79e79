# Simulate a set of grid events with ANDES, for `hdem run system.events=FILE`.
#
#   hdem simulate                                        # the 140-bus NPCC case that ANDES ships
#   hdem simulate case=grid.raw dynamics=grid.dyr out=grid.h5
#   hdem simulate events=30 kinds=[line_fault,load_trip] seed=1
defaults:
  - common
  - _self_

case: null  # a PSS/E RAW case, or an ANDES XLSX or JSON case that holds its own dynamics
dynamics: null  # its PSS/E DYR file
out: null  # the event set (.h5); by default events.h5 in the run's folder
overwrite: false  # replace `out` if it exists

events: 45  # how many, taking the kinds in turn
kinds: [bus_fault, line_trip, generator_trip]  # also load_trip, and line_fault (cleared by opening the line)
seed: 0  # the same seed gives the same set
duration: 10  # seconds in each event
rate: 60  # frames a second
workers: null  # processes; by default one for each core

# Each event draws from these [low,high] ranges. One number fixes the value.
loading: [0.85, 1.03]  # load and generation, over the case's
load_scatter: 0.04  # standard deviation of each load's own factor
onset: [0.6, 2.5]  # seconds
fault_reactance: [0.01, 0.1]  # pu, uniform in its logarithm
fault_duration: [0.07, 0.15]  # seconds
