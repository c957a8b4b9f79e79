"""Case files, impedances, event simulation and the swing model."""
