"""For the routes that take single edges, where FastAPI's filling of parameters costs more than the scoring."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute


class QuickRoute(APIRoute):
    """Declared and documented like any other, and a parameter that is not sent costs nothing.

    This holds for an endpoint that takes `request`. It must be async and return a `Response`; its path parameters are
    strings, its other parameters are single values with defaults, and its dependencies take only the request.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, declared = self.endpoint, self.dependant
        if declared.request_param_name != "request":
            return super().get_route_handler()
        dependencies: list[tuple[Any, Any]] = [(each.name, each.call) for each in declared.dependencies]
        in_query, in_headers = (
            [(field.alias, field) for field in fields] for fields in (declared.query_params, declared.header_params)
        )

        async def handle(request: Request) -> Response:
            arguments = {name: await call(request) for name, call in dependencies}
            query = request.query_params if request.scope["query_string"] else {}
            for fields, sent in ((in_query, query), (in_headers, request.headers)):
                for alias, field in fields:
                    if alias in sent:
                        arguments[field.name], errors = field.validate(sent[alias], loc=(alias,))
                        if errors:
                            raise RequestValidationError(errors)
            response: Response = await endpoint(request=request, **request.path_params, **arguments)
            return response

        return handle
