"""Anomaly scores for the edges of a graph that changes over time."""
