"""What the five neural detectors share: rings, layers, and the way from edges to logits."""
