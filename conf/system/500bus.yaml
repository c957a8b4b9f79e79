# ACTIVSg500, a synthetic 500-bus grid on South Carolina's footprint, with 45 simulated events.
events: bundled:500bus.h5            # or a file from `hdem simulate`
network: bundled:case_ACTIVSg500.m   # or the power-flow case of that file's grid
