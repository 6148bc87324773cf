"""Where a graph's log and state are kept."""
