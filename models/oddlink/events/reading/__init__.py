"""How a table becomes a history: bytes to pieces of cells, a role for each column, then checks on each row."""
