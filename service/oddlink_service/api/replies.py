"""A message as an HTTP reply."""

import msgspec
from starlette.responses import Response

JSON = "application/json"

_encoder = msgspec.json.Encoder()


def reply(message: object, status: int = 200) -> Response:
    return Response(_encoder.encode(message), status, media_type=JSON)
