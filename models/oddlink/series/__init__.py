"""Graphs of time series: catch series that stop moving together, and name the ones at fault."""
