"""Detectors: each turns an edge and what came before it into a logit."""
