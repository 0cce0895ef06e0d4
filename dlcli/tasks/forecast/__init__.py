"""Forecasting: windows of a series' past predict its next steps."""
