"""A webhook, signed as the Standard Webhooks specification says, so that its libraries can verify it."""

import base64
import hashlib
import hmac
import time

import httpx
import msgspec

from oddlink.errors import InputError
from oddlink.events.times import rfc3339
from oddlink_service.delivery.outlet import Notice, Outlet, checked_url, key_of, post

_BASE64_PREFIX = "whsec_"


class Webhook(Outlet):
    batch = 1

    def __init__(self, client: httpx.AsyncClient, url: str, secret: str | None) -> None:
        self._client = client
        self._url = checked_url(url, "--webhook-url")
        self.key = key_of("webhook", self._url)
        self._secret = _signing_key(secret)

    async def send(self, notices: list[Notice]) -> None:
        for notice in notices:
            incident = notice.incident
            body = msgspec.json.encode(
                {"type": f"incident.{notice.change}", "timestamp": rfc3339(incident.revised_at), "data": notice}
            )
            # The same for every try and from every replica, so that the receiver can drop repeats.
            revision = f"{notice.graph} {incident.id} {incident.revision} {incident.revised_at}"
            name, now = f"msg_{hashlib.sha256(revision.encode()).hexdigest()[:32]}", str(int(time.time()))
            signature = base64.b64encode(hmac.digest(self._secret, f"{name}.{now}.".encode() + body, "sha256")).decode()
            headers = {"webhook-id": name, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
            await post(self._client, self._url, body, headers)


def _signing_key(secret: str | None) -> bytes:
    if not secret or secret == _BASE64_PREFIX:
        raise InputError('--webhook-url needs --webhook-secret, such as "whsec_$(openssl rand -base64 32)"')
    if not secret.startswith(_BASE64_PREFIX):
        return secret.encode()
    encoded = secret.removeprefix(_BASE64_PREFIX)
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise InputError(f"a --webhook-secret that starts with {_BASE64_PREFIX} must go on in base64") from None
