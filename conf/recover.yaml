# Recover every bus's voltage at the PMUs' rate, from a PMU export and a SCADA export.
# The method is network if network= is given, else fusion. To change its settings, name it with method=.
#
#   hdem recover                                         # a bundled example; add network=example to locate its faults
#   hdem recover pmu=pmu.csv scada=scada.csv out=recovered.csv
#   hdem recover pmu=pmu.csv scada=scada.csv network=case.raw outages=[4-7,12-15:2]
#   hdem recover -m 'pmu=glob(events/*.csv)' scada=scada.csv     # one job for each event file
defaults:
  - common
  - _self_
  - method: null

pmu: null  # CSV, Parquet or HDF5: a file, a folder, a glob or a [list]
scada: null  # the same
channels: null  # a CSV file with the columns channel, bus: it picks the voltages and names their buses
timezone: null  # of stamps that name none; [UTC,Europe/Madrid] is the PMU's and then the SCADA's
dayfirst: null  # true reads 03/04/2024 as 3 April; needed only where the dates do not tell

network: null  # the power-flow case: MATPOWER .m, or PSS/E .raw or .rawx
outages: null  # branches that were out, as [4-7,12-15:2] or a CSV file
faults: null  # a CSV file with the columns time, place: faults that relays located, at "bus 7" or "line 4-7"
calibration: null  # the calibration.h5 of an earlier run on this case, to start from

start: null  # the first time to write, on the PMU file's clock; the fit uses all the data
end: null  # the last
buses: null  # the buses to write, as [12,45]
out: null  # .csv, .parquet or .h5; by default in the run's folder. In a sweep, vary it: 'out=${pmu}.h5'
overwrite: false  # replace `out` if it exists
check: true  # withhold scans in turn, and report each bus's error

# For the methods that have such a setting; null keeps the method's own.
window: null
net: null
seed: null
device: null
