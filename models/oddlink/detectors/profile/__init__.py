"""The default detector: a small network over the graph's memory."""
