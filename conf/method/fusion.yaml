# Ours, with no network model: a regression on the PMUs, corrected by each bus's own scans, with error bars.
_target_: hdem_cli.recovery.fusion.Fusion
find_delay: true  # estimate a common delay of the SCADA stamps, up to 2 s
