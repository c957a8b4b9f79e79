# Straight lines between each bus's own scans. It makes no use of the PMUs.
_target_: hdem_cli.recovery.interp.Interpolation
