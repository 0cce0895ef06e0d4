"""Hyperparameter search and cross-validation, on top of the pipeline."""
