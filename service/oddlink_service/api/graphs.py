"""What a graph is and remembers, and the two switches that change how it scores."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response

from oddlink.commands import Freeze, SetThreshold
from oddlink.graph.description import GraphInfo, NodeInfo
from oddlink.settings import Threshold
from oddlink_service.api.access import Admin, Ingest, Read
from oddlink_service.api.bodies import read_json
from oddlink_service.api.openapi import documented
from oddlink_service.api.replies import reply
from oddlink_service.api.service import GraphName, NodeName, TheService, replica_of
from oddlink_service.messages import Names, Reading

router = APIRouter(tags=["graphs"])


class FoundNodes(msgspec.Struct):
    nodes: list[str]


class Freezing(msgspec.Struct, forbid_unknown_fields=True):
    """While frozen, nothing new becomes normal."""

    frozen: bool


class NewThreshold(msgspec.Struct, forbid_unknown_fields=True):
    """`value` is incidents a day on normal traffic, a robust z-score, or the score itself."""

    rule: Literal["budget", "z", "fixed"]
    value: float


@router.get("/v1/graphs", **documented(Names, reply_example=Names(["default"], [])))
async def list_graphs(grant: Read, service: TheService) -> Response:
    """The names of the graphs and of the sets of series."""
    names = Names([], [])
    for name in sorted(filter(grant.allows, await service.replicas.names())):
        replica = await service.replicas.get(name)
        (names.graphs if replica.kind == "graph" else names.series).append(name)
    return reply(names)


@router.get("/v1/graphs/{graph}", **documented(GraphInfo))
async def get_graph(graph: GraphName, _: Read, request: Request) -> Response:
    """Its counts, model, threshold and limits."""
    return await described(request)


@router.get("/v1/graphs/{graph}/reading", **documented(Reading))
async def get_reading(graph: GraphName, _: Ingest, service: TheService) -> Response:
    """The message's columns and the rules for names: what a sender needs to read a file as the model would."""
    replica = await service.replicas.get(graph, "graph")
    return reply(await replica.read(lambda scorer: Reading(scorer.columns, scorer.naming)))


@router.get("/v1/graphs/{graph}/nodes", **documented(FoundNodes, reply_example=FoundNodes(["user:alice"])))
async def find_nodes(
    graph: GraphName,
    _: Read,
    service: TheService,
    text: Annotated[str, Query(description="Part of a name.", max_length=1000)] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
) -> Response:
    """Search the names of the nodes."""
    replica = await service.replicas.get(graph, "graph")
    return reply(FoundNodes(await replica.read(lambda scorer: scorer.find_nodes(text, limit))))


@router.get("/v1/graphs/{graph}/nodes/{node:name}", **documented(NodeInfo))
async def get_node(
    graph: GraphName,
    node: NodeName,
    _: Read,
    service: TheService,
    limit: Annotated[int, Query(description="Of its neighbors.", ge=1, le=10_000)] = 100,
) -> Response:
    """What is remembered of a node, and its neighbors."""
    replica = await service.replicas.get(graph, "graph")
    return reply(await replica.read(lambda scorer: scorer.node(node, limit)))


@router.put("/v1/graphs/{graph}/freeze", **documented(GraphInfo, body=Freezing, example=Freezing(True)))
async def put_freeze(graph: GraphName, _: Admin, request: Request) -> Response:
    """Freeze learning, or let it go on."""
    return await freeze(request)


@router.put(
    "/v1/graphs/{graph}/threshold", **documented(GraphInfo, body=NewThreshold, example=NewThreshold("budget", 5))
)
async def put_threshold(graph: GraphName, _: Admin, request: Request) -> Response:
    """Set the rule for the score at which an edge alerts."""
    return await set_threshold(request)


async def described(request: Request) -> Response:
    """This and the two below serve a set of series too."""
    return reply(await (await replica_of(request)).read(lambda scorer: scorer.describe()))


async def freeze(request: Request) -> Response:
    replica = await replica_of(request)
    await replica.command(Freeze((await read_json(request, Freezing)).frozen))
    return await described(request)


async def set_threshold(request: Request) -> Response:
    replica = await replica_of(request)
    given = await read_json(request, NewThreshold)
    await replica.command(SetThreshold(Threshold(given.rule, given.value)))
    return await described(request)
