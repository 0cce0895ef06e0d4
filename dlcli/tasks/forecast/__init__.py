"""Forecasting: windows on the calendar, each scaled by itself, predict the steps that follow."""
