"""What the figures and tables call each method and system."""

from hdem_cli.experiments.paper_plan import INFORMED_METHODS

METHODS = {
    "double": "Double Hd-Deep-EM",
    "em1": "Hd-Deep-EM1",
    "em_lr": "EM + LR",
    "em0": "Hd-Deep-EM0",
    "dnn": "DNN",
    "interp": "Interpolation",
    "knn": "KNN",
    "bagged_lr": "Bagged LR",
    "ridge": "Ridge",
    "centred": "Double, centred net (ours)",
} | {name: f"{name.capitalize()} (ours, more information)" for name in INFORMED_METHODS}

# Short enough for a panel's title.
MERGERS = METHODS | {name: f"{name.capitalize()} (ours)" for name in INFORMED_METHODS}

SYSTEMS = {"200bus": "200-bus system", "500bus": "500-bus system"}
