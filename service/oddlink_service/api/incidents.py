"""Alerts, incidents, verdicts and mutes. The same routes serve a graph and a set of series."""

import time
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Depends, Path, Query, Request, Response

from oddlink.alerting.case import Verdict
from oddlink.alerting.casebook import Casebook
from oddlink.alerting.incidents import AlertQuery, Incident, IncidentOrder, IncidentQuery, IncidentState
from oddlink.alerting.mutes import Mute
from oddlink.alerting.result import Alert
from oddlink.alerting.story import Pattern
from oddlink.commands import AddMute, RemoveMute, SetVerdict
from oddlink.errors import InputError, NotFoundError
from oddlink.events.batch import MAX_TIME
from oddlink_service.api.access import Admin, Read
from oddlink_service.api.alert_stream import follow_alerts
from oddlink_service.api.bodies import read_json
from oddlink_service.api.openapi import documented
from oddlink_service.api.replies import reply
from oddlink_service.api.service import for_graphs_and_series, replica_of
from oddlink_service.api.times import Span, time_in

MAX_PAGE = 10_000

Number = Annotated[int, Path(alias="id", ge=0, lt=2**63, examples=[1])]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=255)]


class AlertPage(msgspec.Struct):
    alerts: list[Alert]
    next: str | None
    """The `cursor` of the next page. Null on the last."""


class IncidentPage(msgspec.Struct):
    incidents: list[Incident]
    next: str | None
    """The `cursor` of the next page. Null on the last."""
    total: int | None
    """How many pass the filters."""


class MuteList(msgspec.Struct):
    mutes: list[Mute]


class NewVerdict(msgspec.Struct):
    verdict: Verdict


class NewMute(msgspec.Struct, forbid_unknown_fields=True):
    """An unknown field is refused: a misspelt `peer` would mute the whole node."""

    node: Name | int
    until: str | float
    peer: Name | int | None = None
    note: Annotated[str, msgspec.Meta(max_length=1000)] = ""


async def _filters(
    span: Span,
    node: Annotated[str | None, Query(description="A node's name; `user:` and `host:` may be left out.")] = None,
    min_score: Annotated[float | None, Query(allow_inf_nan=False)] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> dict[str, Any]:
    return {"since": span[0], "until": span[1], "node": node or None, "min_score": min_score, "limit": limit}


Filters = Annotated[dict[str, Any], Depends(_filters)]
"""Those that alerts and incidents share."""

_routes = APIRouter()
_routes.add_api_websocket_route("/alerts", follow_alerts)


@_routes.get("/alerts", **documented(AlertPage))
async def list_alerts(
    _: Read,
    request: Request,
    filters: Filters,
    kind: str | None = None,
    incident: int | None = None,
    order: Literal["oldest", "newest"] = "oldest",
    cursor: Annotated[int | None, Query(description="The id of the last alert that was read.")] = None,
) -> Response:
    """Stored alerts, in the order of their arrival. A WebSocket on this path follows them live."""
    query = AlertQuery(kind=kind or None, incident=incident, order=order, cursor=cursor, **filters)

    def page(casebook: Casebook) -> AlertPage:
        found = casebook.alerts(query)
        return AlertPage(found.items, found.next)

    return await _answer(request, page)


@_routes.get("/alerts/{id}", **documented(Alert))
async def get_alert(_: Read, request: Request, number: Number) -> Response:
    """One alert, with the edge or event as it was sent."""
    return await _answer(request, lambda casebook: casebook.alert(number))


@_routes.get("/incidents", **documented(IncidentPage))
async def list_incidents(
    _: Read,
    request: Request,
    filters: Filters,
    state: Annotated[IncidentState | None, Query(description="Left out: open and closed.")] = None,
    verdict: Literal["benign", "malicious", "none"] | None = None,
    pattern: Pattern | None = None,
    text: Annotated[str | None, Query(description="Part of the summary or of a node's name.")] = None,
    order: IncidentOrder = "latest",
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> Response:
    """The analyst's queue. By default the incident with the latest alert comes first."""
    query = IncidentQuery(
        state=state, verdict=verdict, pattern=pattern, text=text, order=order, cursor=cursor or None, **filters
    )

    def page(casebook: Casebook) -> IncidentPage:
        found = casebook.incidents(query)
        return IncidentPage(found.items, found.next, found.total)

    return await _answer(request, page)


@_routes.get("/incidents/{id}", **documented(Incident))
async def get_incident(_: Read, request: Request, number: Number) -> Response:
    """One incident. `alerts?incident=ID` lists its alerts."""
    return await _answer(request, lambda casebook: casebook.incident(number))


@_routes.put("/incidents/{id}/verdict", **documented(Incident, body=NewVerdict, example=NewVerdict("benign")))
async def set_verdict(_: Admin, request: Request, number: Number) -> Response:
    """Close an incident. From now on its pairs are normal (`benign`), or are never learned (`malicious`)."""
    body = await read_json(request, NewVerdict)
    replica = await replica_of(request)
    alerts = await replica.read(lambda scorer: scorer.casebook.times_of(number))
    return reply(await replica.command(SetVerdict(number, body.verdict, time.time(), alerts)))


@_routes.get("/mutes", **documented(MuteList))
async def list_mutes(_: Read, request: Request) -> Response:
    """The mutes that have not ended."""
    now = time.time()
    return await _answer(request, lambda casebook: MuteList([mute for mute in casebook.mutes() if mute.until > now]))


@_routes.post(
    "/mutes",
    **documented(Mute, body=NewMute, example=NewMute("host:scanner", "2099-01-01T00:00:00Z", note="Nightly scan")),
)
async def add_mute(_: Admin, request: Request) -> Response:
    """Withhold the alerts of a node, or of the pair from `node` to `peer`. Scores stay as they are."""
    body = await read_json(request, NewMute)
    until = time_in("until", body.until)
    if until is None or until >= MAX_TIME:
        raise InputError("until: a mute needs an end, before the year 10000")
    peer = None if body.peer is None else str(body.peer)
    replica = await replica_of(request)
    return reply(await replica.command(AddMute(str(body.node), peer, until, body.note, time.time())))


@_routes.delete("/mutes/{id}", **documented(Mute))
async def remove_mute(_: Admin, request: Request, number: Number) -> Response:
    """End a mute now."""
    return await _unmute(request, lambda mute: mute.id == number, f"there is no mute {number}")


@_routes.delete("/mutes", **documented(Mute))
async def remove_mute_by_name(_: Admin, request: Request, node: str, peer: str | None = None) -> Response:
    """End the mute of this node, or of this pair, now."""
    return await _unmute(request, lambda mute: (mute.node, mute.peer) == (node, peer), "that is not muted")


async def _unmute(request: Request, wanted: Callable[[Mute], bool], otherwise: str) -> Response:
    replica = await replica_of(request)
    mute = await replica.read(lambda scorer: next(filter(wanted, scorer.casebook.mutes()), None))
    if mute is None:
        raise NotFoundError(otherwise)
    await replica.command(RemoveMute(mute.id))
    return reply(mute)


async def _answer(request: Request, question: Callable[[Casebook], object]) -> Response:
    """The reply is encoded before the next pass may change what it holds."""
    replica = await replica_of(request)
    return await replica.read(lambda scorer: reply(question(scorer.casebook)))


router = for_graphs_and_series(_routes, "incidents")
