"""The application: its routes, the tasks that run beside them, and its OpenAPI document."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from oddlink_service.api import admin, edges, events, graphs, health, hec, incidents, otlp, series
from oddlink_service.api.errors import error_reply
from oddlink_service.api.guard import Guard
from oddlink_service.api.openapi import with_schemas
from oddlink_service.api.series_upkeep import keeping_series
from oddlink_service.api.service import Service
from oddlink_service.console import routes as console
from oddlink_service.console.status import sampling_rates
from oddlink_service.delivery.dispatch import delivering

ROUTERS: list[APIRouter] = [
    edges.router,
    events.router,
    series.router,
    health.router,
    graphs.router,
    incidents.router,
    admin.router,
    hec.router,
    otlp.router,
    console.router,
]
"""A request is matched against these in order, so the busiest come first."""

BACKGROUND: list[Callable[[Service], AbstractAsyncContextManager[Any]]] = [
    # Each is entered once the graphs are loaded, and left once the last request is answered.
    delivering,
    keeping_series,
    sampling_rates,
]


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="oddlink",
        summary="Anomaly scores for the edges of a graph, with the neighbors implicated.",
        version=version("oddlink"),
        redoc_url=None,
        redirect_slashes=False,  # or a DELETE of the node `..`, once a browser has tidied it, would reach the graph
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={HTTPException: _refused, RequestValidationError: _refused},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(Guard, service=service)
    for router in ROUTERS:
        app.include_router(router)
    without_schemas = app.openapi
    app.openapi = lambda: with_schemas(without_schemas())  # type: ignore[method-assign]
    return app


async def _refused(request: Request, error: Exception) -> Response:
    return error_reply(error)
