"""Rolling out a model, backup, restore, deletion and erasure. The same routes serve a graph and a set of series."""

import asyncio
import logging
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from oddlink.bundle import Bundle
from oddlink.commands import Erase
from oddlink.errors import BundleError, NotFoundError
from oddlink_service.api.access import Admin
from oddlink_service.api.bodies import read_upload
from oddlink_service.api.openapi import documented
from oddlink_service.api.replies import reply
from oddlink_service.api.service import GraphName, NodeName, TheService, for_graphs_and_series, replica_of
from oddlink_service.archive import pack_bundle, unpack_bundle
from oddlink_service.messages import TAR, Serving
from oddlink_service.names import check_graph_name

_log = logging.getLogger(__name__)

_routes = APIRouter()
_TAKES_A_BUNDLE = documented(Serving, reply_example=Serving("profile-5c1e0a77d2"), other_bodies=(TAR,))


@_routes.put("/model", **_TAKES_A_BUNDLE)
async def roll_out(
    _: Admin,
    request: Request,
    service: TheService,
    replace_memory: Annotated[bool, Query(description="Drop the live memory for the bundle's.")] = False,
) -> Response:
    """Switch every replica to this bundle at one place in the log. To roll back, roll out the older bundle."""
    name, bundle = await _upload(request)
    if not await service.replicas.seed(name, bundle):
        await (await replica_of(request)).roll_out(bundle, replace_memory)
    return reply(Serving(bundle.model.name))


@_routes.get("/backup", **documented(other_reply=TAR))
async def back_up(_: Admin, request: Request, service: TheService) -> Response:
    """The model and all the state as of now, as a bundle in a tar file."""
    replica = await replica_of(request)
    packed = await asyncio.to_thread(pack_bundle, await service.replicas.backup(replica.name))
    _log.info("made a backup", extra={"graph": replica.name, "bytes": len(packed)})
    return Response(
        packed, media_type=TAR, headers={"Content-Disposition": f'attachment; filename="{replica.name}.tar"'}
    )


@_routes.put("/backup", **_TAKES_A_BUNDLE)
async def restore(
    _: Admin,
    request: Request,
    service: TheService,
    replace: Annotated[bool, Query(description="Without it, a name that is in use is a 409.")] = False,
) -> Response:
    """Make it what a backup holds."""
    name, bundle = await _upload(request)
    await service.replicas.restore(name, bundle, replace=replace)
    return reply(Serving(bundle.model.name))


@_routes.delete("", **documented(status=204))
async def delete(_: Admin, request: Request, service: TheService) -> Response:
    """Remove it from the store, with its alerts and incidents."""
    name = _name(request)
    if name in service.replicas.loaded:  # One that cannot be loaded must still be removable.
        await replica_of(request)
    await service.replicas.delete(name)
    service.feeds.by_graph.pop(name, None)
    return Response(status_code=204)


def _name(request: Request) -> str:
    return check_graph_name(request.path_params.get("graph") or request.path_params["name"])


async def _upload(request: Request) -> tuple[str, Bundle]:
    name, kind = _name(request), "graph" if "graph" in request.path_params else "series"
    bundle = await asyncio.to_thread(unpack_bundle, await read_upload(request))
    if bundle.model.kind != kind:
        raise BundleError(f"this route takes a {kind} bundle, and this is a {bundle.model.kind} bundle")
    return name, bundle


router = for_graphs_and_series(_routes, "admin")


@router.delete("/v1/graphs/{graph}/nodes/{node:name}", **documented(status=204))
async def erase_node(graph: GraphName, node: NodeName, _: Admin, request: Request, service: TheService) -> Response:
    """Forget a node: its name, its records, its pairs and its alerts. The reply comes once the store is rid of it."""
    replica = await replica_of(request)
    remembered = await replica.read(lambda scorer: node in scorer.find_nodes(node, 1))
    # Alerts may name a node that has been evicted, so it is erased either way; but a slip must not pass for success.
    await replica.command(Erase(node))
    service.feeds.of(graph, replica)  # drops its samples
    if not remembered:
        raise NotFoundError(
            f"no node called {node[:300]!r} was remembered, and no alert names it now. "
            "The nodes of logons are `user:NAME` and `host:NAME`"
        )
    _log.info("erased a node", extra={"graph": graph})
    return Response(status_code=204)
