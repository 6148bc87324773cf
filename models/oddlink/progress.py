"""How long jobs say how far they are, without knowing who is watching."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with the name of a stage, the work done in it, and its total."""


def silent(stage: str, done: float, total: float) -> None:
    """Report to no one."""
