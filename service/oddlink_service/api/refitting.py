"""A refit: a bundle trained on the rows that a set of series has kept, and rolled out through its log."""

import asyncio
from typing import Any

from oddlink.bundle import Bundle
from oddlink_service.replica.replica import Replica
from oddlink_service.store.errors import ConflictError

_one_at_a_time = asyncio.Lock()
"""Training takes a core, and many times the memory of its rows."""


async def refit(replica: Replica, rows: int | None = None) -> Bundle:
    async with _one_at_a_time:
        model, kept, settings = await replica.read(lambda scorer: (scorer.model, scorer.kept(), scorer.settings))

        def fit() -> Any:
            from oddlink.series.refit import refitted  # SciPy takes a second to import.

            return refitted(kept, settings, rows)

        bundle: Bundle = await asyncio.to_thread(fit)
        if await replica.read(lambda scorer: scorer.model != model):
            raise ConflictError("another model was rolled out during the refit, and stays")
        await replica.roll_out(bundle)
        return bundle
