"""Programs that stand where a model would: the solver, the shortcuts and the baselines."""
