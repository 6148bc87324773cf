"""A typed client of the service."""

from oddlink.alerting.result import Alert, Neighbor
from oddlink.events.wire import Edge
from oddlink_service.client.buffer import Buffer
from oddlink_service.client.client import Client
from oddlink_service.client.connection import RefusedError, UnreachableError
from oddlink_service.messages import Answer, EdgesReply

__all__ = [
    "Alert",
    "Answer",
    "Buffer",
    "Client",
    "Edge",
    "EdgesReply",
    "Neighbor",
    "RefusedError",
    "UnreachableError",
]
