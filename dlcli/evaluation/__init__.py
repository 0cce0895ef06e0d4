"""Predictions to metrics, plots and the report."""
