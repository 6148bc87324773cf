"""The arithmetic that torch does slowly on a CPU at these small sizes, compiled by Numba."""
