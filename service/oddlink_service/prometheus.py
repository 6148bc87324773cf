"""Series read from Prometheus, or from anything else that answers its range queries."""

import math
import re
from collections.abc import Sequence

import httpx
import msgspec
import numpy as np

from oddlink.errors import InputError
from oddlink.progress import Progress, silent
from oddlink.series.batch import MAX_SERIES
from oddlink.series.history import MOST_VALUES_READ, History
from oddlink.series.names import series_name
from oddlink_service.delivery.outlet import checked_url

_POINTS_AT_ONCE = 2000
"""Prometheus refuses more than 11,000 for a series, and by default more than 50 million in all."""
_TIMEOUT_SECONDS = 60.0
_ALIAS = re.compile(r"\s*([A-Za-z_][\w:.-]*)\s*=(?![=~])(.+)", re.DOTALL)
"""PromQL has no single `=` outside braces."""


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []


class _Matrix(msgspec.Struct):
    result: list[_Series] = []


class _Answer(msgspec.Struct):
    status: str
    error: str = ""
    data: _Matrix = msgspec.field(default_factory=_Matrix)


class Prometheus:
    """A user and a password may stand in the URL. No message quotes it."""

    def __init__(self, url: str, token: str | None = None) -> None:
        base = checked_url(url, "--prometheus-url")
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("--prometheus-token must be printable ASCII")
        self._url = base.copy_with(path=base.path.rstrip("/") + "/api/v1/query_range")
        headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self.client = httpx.AsyncClient(timeout=_TIMEOUT_SECONDS, headers=headers)
        """Close it after use."""
        self.matched = set[str]()
        """The queries that have given a series."""

    async def read(
        self, queries: Sequence[str], start: float, step: float, rows: int, progress: Progress = silent
    ) -> History:
        """The steps from `start` at which any series has a value. A query is PromQL, or NAME=PromQL."""
        columns: dict[str, np.ndarray] = {}
        for first in range(0, rows, _POINTS_AT_ONCE):
            last, seen = min(first + _POINTS_AT_ONCE, rows) - 1, set()
            for query in queries:
                alias, expression = parts.groups() if (parts := _ALIAS.fullmatch(query)) else (None, query)
                for series in await self._range(expression, start + first * step, start + last * step, step):
                    name = series_name(series.metric, alias)
                    if name in seen:
                        raise InputError(f"two queries give a series called {name}: write each as NAME=QUERY")
                    seen.add(name)
                    self.matched.add(query)
                    if name not in columns:
                        _check_room(len(columns) + 1, rows)
                        columns[name] = np.full(rows, np.nan)
                    points = np.array(series.values, np.float64).reshape(-1, 2)
                    columns[name][np.rint((points[:, 0] - start) / step).astype(int).clip(0, rows - 1)] = points[:, 1]
            progress("Reading from Prometheus", last + 1, rows)
        names = sorted(columns)
        values = np.array([columns[name] for name in names]).reshape(len(names), rows).T
        return History(names, values, start + step * np.arange(rows))[~np.isnan(values).all(axis=1)]

    async def _range(self, query: str, start: float, end: float, step: float) -> list[_Series]:
        form = {"query": query, "start": f"{start:.3f}", "end": f"{end:.3f}", "step": f"{step:.3f}"}
        try:
            response = await self.client.post(self._url, data=form)
        except httpx.HTTPError as error:
            raise InputError(f"Prometheus does not answer: {str(error) or type(error).__name__}") from None
        try:
            answer = msgspec.json.decode(response.content, type=_Answer)
        except msgspec.DecodeError:
            status = f"{response.status_code} {response.reason_phrase}"
            raise InputError(f"--prometheus-url answered {status}, and not as Prometheus does") from None
        if answer.status != "success":
            raise InputError(f"Prometheus refused the query {query.strip()!r}: {answer.error[:300]}")
        return answer.data.result


def seconds_of_duration(text: str, option: str) -> float:
    """Such as `90`, `30s`, `1h30m` or `7d`."""
    units = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "": 1}
    part = r"([0-9]+(?:\.[0-9]+)?)(ms|[smhdw]|$)"
    total = sum(float(number) * units[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or not 0.001 <= total < math.inf:
        raise InputError(f"{option} must be a duration such as 30s, 5m or 7d, not {text!r}")
    return float(total)


def _check_room(series: int, rows: int) -> None:
    if series > MAX_SERIES:
        raise InputError(f"the queries give more than {MAX_SERIES:,} series: narrow them, or sum some labels away")
    if series * rows > MOST_VALUES_READ:
        raise InputError(
            f"the queries give more than {MOST_VALUES_READ:,} values: take a longer step or a shorter span"
        )
