"""The `swing` estimator: inertia, damping and susceptance by penalised maximum likelihood."""
