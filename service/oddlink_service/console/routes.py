"""The console's page and files, which hold no data, and the routes that only it needs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from oddlink.graph.description import NodeInfo
from oddlink_service.api.access import Read
from oddlink_service.api.graphs import get_node
from oddlink_service.api.openapi import documented
from oddlink_service.api.replies import reply
from oddlink_service.api.service import GraphName, TheService, for_graphs_and_series, replica_of
from oddlink_service.console.page import STATIC, console_page
from oddlink_service.console.status import Status, status_of

_FILES = StaticFiles(directory=STATIC)
_ASK_AGAIN = {"Cache-Control": "no-cache"}
"""So that an upgrade never leaves a browser with old scripts beside new ones."""

_of_either = APIRouter()


@_of_either.get("/status", **documented(Status))
async def get_status(_: Read, service: TheService, request: Request) -> Response:
    """Its rate, the spread of its scores, and the health of its store."""
    return reply(await status_of(service, await replica_of(request)))


router = for_graphs_and_series(_of_either, "console")


@router.get("/v1/graphs/{graph}/node", **documented(NodeInfo))
async def get_node_by_query(
    graph: GraphName,
    grant: Read,
    service: TheService,
    name: Annotated[str, Query(examples=["alice"])],
    limit: Annotated[int, Query(description="Of its neighbors.", ge=1, le=10_000)] = 100,
) -> Response:
    """As `nodes/{node}`, for any name: browsers and proxies rewrite a path that holds `..` or an encoded slash."""
    return await get_node(graph=graph, node=name, _=grant, service=service, limit=limit)


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def get_console(service: TheService) -> Response:
    page, policy = console_page(needs_token=bool(service.tokens))
    return HTMLResponse(
        page, headers={"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"} | _ASK_AGAIN
    )


@router.get("/console/{file:path}", include_in_schema=False)
async def get_console_file(file: str, request: Request) -> Response:
    response = await _FILES.get_response(file, request.scope)
    response.headers.update(_ASK_AGAIN)
    return response
