"""Fitting models, from one step to all folds of a run."""
