"""One graph of a running service, from Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

import msgspec
from websockets.exceptions import InvalidStatus, WebSocketException

from oddlink.alerting.incidents import Incident
from oddlink.alerting.result import Alert, Explain
from oddlink.bundle import Bundle
from oddlink.errors import InputError
from oddlink.events.layout import note_unknown
from oddlink.graph.description import GraphInfo, NodeInfo
from oddlink.series.result import SeriesInfo
from oddlink_service.archive import pack_bundle, unpack_bundle
from oddlink_service.client.bodies import Bodies, Edges, Frame, as_arrow, as_json
from oddlink_service.client.connection import RETRIED, Connection, RefusedError
from oddlink_service.messages import (
    TAR,
    EdgesReply,
    EventsReply,
    Failure,
    Names,
    PointAnswer,
    PointsReply,
    Reading,
    Serving,
    StreamedAlert,
)
from oddlink_service.names import DEFAULT_GRAPH, DEFAULT_URL, check_graph_name

T = TypeVar("T")
Description = GraphInfo | SeriesInfo
"""As the client's `kind` is."""


class _Incidents(msgspec.Struct):
    incidents: list[Incident]
    next: str | None


class _Alerts(msgspec.Struct):
    alerts: list[Alert]


class Client:
    """`url` may be a list of replicas. A request that fails is tried again for `retry_seconds`, and stored once.

    With `kind="series"`, it talks to the set of series named `graph`.
    """

    def __init__(
        self,
        url: str | Sequence[str] = DEFAULT_URL,
        *,
        token: str | None = None,
        graph: str = DEFAULT_GRAPH,
        kind: Literal["graph", "series"] = "graph",
        batch_size: int = 2000,
        timeout: float = 120.0,
        retry_seconds: float = 120.0,
    ) -> None:
        if batch_size < 1:
            raise InputError("the batch size must be at least 1")
        self.batch_size = batch_size
        self._path = f"/v1/{'graphs' if kind == 'graph' else 'series'}/{check_graph_name(graph)}"
        self._description: type[Description] = GraphInfo if kind == "graph" else SeriesInfo
        self._connection = Connection([url] if isinstance(url, str) else url, token, timeout, retry_seconds)

    def score(
        self, edges: Edges, *, learn: bool = True, explain: Explain = "alerts", job: str | None = None
    ) -> EdgesReply:
        """Send any number of edges, in order, and give an answer for each. A frame has the columns of an edge file.

        A batch that was sent before under the same `job`, at the same place and with the same content, is a duplicate.
        """
        whole = EdgesReply([], 0, 0, 0, None)
        for reply in self.batches(edges, learn=learn, explain=explain, job=job):
            whole.results += reply.results
            whole.accepted += reply.accepted
            whole.duplicates += reply.duplicates
            whole.rejected += reply.rejected
            whole.model = reply.model
            note_unknown(whole.unknown_keys, reply.unknown_keys)
        return whole

    def batches(
        self, edges: Edges, *, learn: bool = True, explain: Explain = "alerts", job: str | None = None
    ) -> Iterator[EdgesReply]:
        """As `score`, one reply at a time. Nothing is sent until the iterator is read."""
        bodies = as_arrow(edges, self.batch_size) if isinstance(edges, Frame) else as_json(edges, self.batch_size)
        return self._post_all("/edges", bodies, {"learn": learn, "explain": explain}, EdgesReply, job)

    def events(
        self, events: Frame | Iterable[Mapping[str, Any] | str], format: str | None = None, *, job: str | None = None
    ) -> Iterator[EventsReply]:
        """Send authentication events, raw or normalised, and give each batch's counts as the iterator is read."""
        query = {"format": format} if format else {}
        return self._post_all("/events", as_json(events, self.batch_size), query, EventsReply, job)

    def points(
        self, rows: Frame | Iterable[Mapping[str, Any]], *, learn: bool = True, explain: Explain = "alerts"
    ) -> list[PointAnswer]:
        """With `kind="series"`: send rows that hold `t` and a value for each series, and give an answer for each."""
        query = {"learn": learn, "explain": explain}
        replies = self._post_all("/points", as_json(rows, self.batch_size), query, PointsReply)
        return [answer for reply in replies for answer in reply.results]

    def alerts(self, after: int | None = None) -> Iterator[StreamedAlert]:
        """Follow alerts live, missing none across a lost connection.

        They start after the alert with this id; with -1 at the oldest; with None at this call.
        """
        return self._follow(self._newest_alert() if after is None else after)

    def incidents(self, **filters: str | float) -> Iterator[Incident]:
        """All that pass the filters of the incidents route, such as `state="open"`."""
        while True:
            page = self._get("/incidents", _Incidents, filters)
            yield from page.incidents
            if page.next is None:
                return
            filters["cursor"] = page.next

    def names(self) -> Names:
        return _decoded(self._connection.request("GET", "/v1/graphs"), Names)

    def describe(self) -> Description:
        return self._get("", self._description)

    def reading(self) -> Reading:
        return self._get("/reading", Reading)

    def node(self, name: str) -> NodeInfo:
        return self._get(_node_path(name), NodeInfo)

    def freeze(self, frozen: bool = True) -> Description:
        return self._put("/freeze", {"frozen": frozen})

    def set_threshold(self, rule: Literal["budget", "z", "fixed"], value: float) -> Description:
        return self._put("/threshold", {"rule": rule, "value": value})

    def roll_out(self, bundle: Bundle, *, replace_memory: bool = False) -> str:
        """Gives the name of the model that now serves."""
        return self._upload("/model", bundle, {"replace_memory": replace_memory})

    def backup(self) -> Bundle:
        return unpack_bundle(self._connection.request("GET", f"{self._path}/backup"))

    def restore(self, backup: Bundle, *, replace: bool = False) -> str:
        return self._upload("/backup", backup, {"replace": replace})

    def delete(self) -> None:
        self._connection.request("DELETE", self._path, retry=False)

    def erase(self, node: str) -> None:
        self._connection.request("DELETE", self._path + _node_path(node), retry=False)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _get(self, path: str, shape: type[T], query: Mapping[str, Any] | None = None) -> T:
        return _decoded(self._connection.request("GET", self._path + path, query=query), shape)

    def _put(self, path: str, message: object) -> Description:
        answer = self._connection.request("PUT", self._path + path, msgspec.json.encode(message))
        return _decoded(answer, self._description)

    def _upload(self, path: str, bundle: Bundle, query: Mapping[str, Any]) -> str:
        """Not tried again: a second replacement would drop what was learned since the first."""
        answer = self._connection.request("PUT", self._path + path, pack_bundle(bundle), TAR, query, retry=False)
        return _decoded(answer, Serving).model

    def _post_all(
        self, path: str, bodies: Bodies, query: Mapping[str, Any], shape: type[T], job: str | None = None
    ) -> Iterator[T]:
        def post(batch: Any, row: int) -> Iterator[T]:
            # The service binds a key to its body, so the key itself need not tell of the content.
            key = None if job is None else f"{quote(job)}:{row}"
            try:
                body = bodies.encode(batch)
                answer = self._connection.request("POST", self._path + path, body, bodies.media_type, query, key=key)
            except RefusedError as refusal:
                if refusal.status != 413 or len(batch) == 1:
                    raise
                yield from post(batch[: len(batch) // 2], row)
                yield from post(batch[len(batch) // 2 :], row + len(batch) // 2)
            else:
                yield _decoded(answer, shape)

        sent = 0
        for batch in bodies.batches:
            yield from post(batch, sent)
            sent += len(batch)

    def _newest_alert(self) -> int:
        try:
            newest = self._get("/alerts", _Alerts, {"order": "newest", "limit": 1}).alerts
        except RefusedError as refusal:
            if refusal.status != 404:  # The socket says whether such a graph can be waited for.
                raise
            return -1
        return newest[0].id if newest else -1

    def _follow(self, cursor: int) -> Iterator[StreamedAlert]:
        while True:
            try:
                with self._connection.socket(f"{self._path}/alerts?cursor={cursor}") as socket:
                    self._connection.answered()
                    while True:
                        alert = _alert_in(socket.recv())
                        cursor = alert.id
                        yield alert
            except InvalidStatus as error:
                self._pause_after(RefusedError.of(bytes(error.response.body or b""), error.response.status_code))
            except RefusedError as refusal:
                self._pause_after(refusal)
            except (OSError, WebSocketException) as error:
                self._connection.pause(self._connection.unreachable(error))

    def _pause_after(self, refusal: RefusedError) -> None:
        self._connection.pause(refusal, 1.0, retry=refusal.status in RETRIED)


def _alert_in(message: str | bytes) -> StreamedAlert:
    try:
        return msgspec.json.decode(message, type=StreamedAlert)
    except msgspec.DecodeError:
        failure = _decoded(message, Failure)
        raise RefusedError(failure.error, failure.status) from None


def _decoded(answer: str | bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(answer, type=shape)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"the answer is not that of this version of oddlink: {error}") from error


def _node_path(name: str) -> str:
    """Dots are escaped too, or the names `.` and `..` would be taken for steps in the path."""
    return "/nodes/" + quote(name, safe="").replace(".", "%2E")
