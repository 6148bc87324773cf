"""Alertmanager's v2 API: one alert there for each incident here."""

import time

import httpx
import msgspec

from oddlink.events.times import rfc3339
from oddlink_service.delivery.outlet import Notice, Outlet, checked_url, key_of, post

FIRING_SECONDS = 3600.0
"""After an incident's last alert. A verdict or a merge resolves it sooner."""
_PATH = "/api/v2/alerts"


class Alertmanager(Outlet):
    repeat_within = FIRING_SECONDS

    def __init__(self, client: httpx.AsyncClient, url: str) -> None:
        self._client = client
        base = checked_url(url, "--alertmanager-url")
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix(_PATH) + _PATH)
        self.key = key_of("alertmanager", self._url)

    async def send(self, notices: list[Notice]) -> None:
        """The hour runs from now, so that an incident that was held up by an outage still fires."""
        await self._post([_alert(notice, time.time()) for notice in notices])

    async def repeat(self, notices: list[Notice]) -> None:
        await self._post([_alert(notice, notice.incident.arrived or 0.0) for notice in notices])

    async def _post(self, alerts: list[dict[str, object]]) -> None:
        await post(self._client, self._url, msgspec.json.encode(alerts), {})


def _alert(notice: Notice, firing_from: float) -> dict[str, object]:
    """Labels are an alert's identity, so all that can change, and every node's name, is an annotation."""
    incident = notice.incident
    # Alertmanager refuses an alert that ends before it starts, and an edge may be stamped ahead of the clock.
    start = min(incident.first, firing_from - 60)
    over = incident.verdict is not None or incident.merged_into is not None
    alert: dict[str, object] = {
        "labels": {
            "alertname": "OddlinkIncident",
            "graph": notice.graph,
            "incident": str(incident.id),
            "severity": "warning",
        },
        "annotations": {
            "summary": incident.summary,
            "pattern": incident.pattern,
            "origin": incident.origin,
            "path": " > ".join(incident.path),
            "neighbors": ", ".join(neighbor.node for neighbor in incident.neighbors if not neighbor.witness),
            "score": f"{incident.score:.1f}",
            "alerts": str(incident.alert_count),
        },
        "startsAt": rfc3339(start),
        "endsAt": rfc3339(firing_from if over else firing_from + FIRING_SECONDS),
    }
    return alert | {"generatorURL": notice.url} if notice.url else alert
