"""The working copy of each graph: kept in step with its log, and written back as checkpoints."""
