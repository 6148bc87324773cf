"""What a graph remembers of its nodes and pairs."""
