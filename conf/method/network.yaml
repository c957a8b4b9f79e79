# Ours, with the power-flow case: locates each fault from the PMUs and gives its sag at every bus, with error bars.
_target_: hdem_cli.recovery.network.NetworkRecovery
find_delay: true  # estimate a common delay of the SCADA stamps, up to 2 s
known_faults: []  # set by faults=FILE
calibration: null  # set by calibration=FILE
