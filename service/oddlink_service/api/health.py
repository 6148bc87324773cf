"""Whether the service is alive, whether it can score, and its metrics."""

import msgspec
from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from oddlink_service.api.access import Read
from oddlink_service.api.errors import ForbiddenError
from oddlink_service.api.openapi import documented
from oddlink_service.api.replies import reply
from oddlink_service.api.service import TheService
from oddlink_service.store.errors import ServiceError

router = APIRouter(tags=["health"])


class Health(msgspec.Struct):
    status: str


@router.get("/healthz", **documented(Health, reply_example=Health("alive")))
async def alive() -> Response:
    """The process answers."""
    return reply(Health("alive"))


@router.get("/readyz", **documented(Health, reply_example=Health("ready")))
async def ready(service: TheService) -> Response:
    """The graphs are loaded, the kernels are warm and the store answers."""
    if not service.started.is_set():
        raise ServiceError("starting: the graphs are being loaded")
    if not service.replicas.ready:
        raise ServiceError("the store does not answer, or the service is stopping")
    return reply(Health("ready"))


@router.get("/metrics", **documented(other_reply="text/plain"))
async def metrics(grant: Read, service: TheService) -> Response:
    """In Prometheus's text format."""
    if grant.graphs is not None:
        raise ForbiddenError("the metrics cover every graph, and the token is tied to some")
    await service.gauges.refresh()
    service.metrics.keep(service.replicas.loaded)
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
