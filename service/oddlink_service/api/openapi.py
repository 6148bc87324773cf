"""Messages are msgspec types, defined once. `documented` shows them in OpenAPI."""

from typing import Any

import msgspec
from starlette.responses import Response

from oddlink_service.api.replies import JSON
from oddlink_service.messages import Failure

_shapes: list[Any] = []
"""Every type that a route has named. They are turned into schemas together, which tells apart two of one name."""
_SHAPE = "x-oddlink-shape"


def documented(
    reply: Any = None,
    *,
    status: int = 200,
    reply_example: object = None,
    body: Any = None,
    example: object = None,
    other_bodies: tuple[str, ...] = (),
    other_reply: str | None = None,
    also: dict[int, tuple[str, Any]] | None = None,
) -> dict[str, Any]:
    """Keywords for a route's decorator.

    `reply` and `body` are types. `other_bodies` and `other_reply` are media types besides JSON. `also` gives further
    statuses, each with a description and a type.
    """
    responses: dict[int | str, Any] = {status: {"description": "Done"}}
    if reply is not None:
        responses[status]["content"] = _content(reply, reply_example)
    for other, (description, shape) in (also or {}).items():
        responses[other] = {"description": description, "content": _content(shape)}
    for refused, description in (("4XX", "Refused; try a 429 again"), ("503", "The store is down or full; try again")):
        responses.setdefault(refused, {"description": description, "content": _content(Failure)})
    if other_reply:
        responses[status].setdefault("content", {})[other_reply] = {}
    bodies = _content(body, example) if body is not None else {}
    bodies |= {media: {"schema": {"type": "string", "format": "binary"}} for media in other_bodies}
    extra = {"requestBody": {"required": True, "content": bodies}} if bodies else None
    return {"status_code": status, "response_class": Response, "responses": responses, "openapi_extra": extra}


def with_schemas(document: dict[str, Any]) -> dict[str, Any]:
    """An OpenAPI document with the schemas of the types that `documented` was given."""
    schemas, components = msgspec.json.schema_components(
        _shapes, schema_hook=_anything, ref_template="#/components/schemas/{name}"
    )

    def filled(node: Any) -> Any:
        if isinstance(node, dict):
            return schemas[node[_SHAPE]] if _SHAPE in node else {key: filled(value) for key, value in node.items()}
        return [filled(value) for value in node] if isinstance(node, list) else node

    whole: dict[str, Any] = filled(document)
    whole.setdefault("components", {}).setdefault("schemas", {}).update(components)
    return whole


def _anything(shape: type) -> dict[str, Any]:
    if shape is not object:
        raise NotImplementedError
    return {"description": "Any value."}


def _content(shape: Any, example: object = None) -> dict[str, Any]:
    _shapes.append(shape)
    content: dict[str, Any] = {"schema": {_SHAPE: len(_shapes) - 1}}
    if example is not None:
        content["example"] = msgspec.to_builtins(example)
    return {JSON: content}
