# ACTIVSg200, a synthetic 200-bus grid on central Illinois's footprint, with 45 simulated events.
events: bundled:200bus.h5            # or a file from `hdem simulate`
network: bundled:case_ACTIVSg200.m   # or the power-flow case of that file's grid
