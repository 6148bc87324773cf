"""Times in a request's parameters."""

from typing import Annotated

from fastapi import Depends, Query

from oddlink.errors import InputError
from oddlink.events.times import seconds


def time_in(field: str, value: str | float | None) -> float | None:
    if value is None or value == "":
        return None
    try:
        return seconds(value)
    except InputError as error:
        raise InputError(f"{field}: {error}") from error


async def _span(
    since: Annotated[str | None, Query(description="RFC 3339, or seconds: nothing that ended before this.")] = None,
    until: Annotated[str | None, Query(description="RFC 3339, or seconds: nothing that began after this.")] = None,
) -> tuple[float | None, float | None]:
    return time_in("since", since), time_in("until", until)


Span = Annotated[tuple[float | None, float | None], Depends(_span)]
"""`?since=` and `?until=`, in seconds."""
