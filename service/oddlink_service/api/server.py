"""The life of a serving process: listen, load, serve, drain."""

import asyncio
import ctypes
import errno
import functools
import gc
import logging
import os
import resource
import signal
import socket
import ssl
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import uvicorn

from oddlink.bundle import Bundle
from oddlink.errors import InputError
from oddlink.scorer import GraphScorer
from oddlink.settings import Limits
from oddlink_service.api.app import BACKGROUND, create_app
from oddlink_service.api.protocol import Protocol
from oddlink_service.api.service import Service
from oddlink_service.logs import start_logging
from oddlink_service.names import DEFAULT_GRAPH, GRAPH_NAME, is_loopback
from oddlink_service.replica.replicas import Replicas
from oddlink_service.settings import Settings
from oddlink_service.store.catalog import open_store
from oddlink_service.tokens import Tokens

_log = logging.getLogger(__name__)

DEFAULT_DATA_DIR = Path("oddlink-data")
KEEP_ALIVE_SECONDS = 120
"""Longer than shippers keep an idle connection (30 to 90 s), so that none posts into one that is closing."""
DRAIN_SECONDS = 20
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
"""Python's 700 would start a collection within every batch, which finds nothing to free."""
_GIL_SECONDS = 0.0005
"""At Python's 5 ms, a single edge could wait that long for a thread that packs a checkpoint."""
_FILES_A_CONNECTION = 8
"""Idle connections are not counted against the limit, and the store needs some too."""


def run(settings: Settings) -> None:
    tokens = Tokens(settings)
    start_logging(settings.log_level, [*settings.secrets(), *tokens.texts])
    bundles = _bundles(settings.model)
    service = Service(settings, tokens, _replicas(settings))
    config = uvicorn.Config(
        create_app(service),
        http=Protocol,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws_max_size=settings.max_body_bytes,
        ws_per_message_deflate=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    _check_tls(settings)
    _allow_open_files(_FILES_A_CONNECTION * settings.max_connections)
    with _listener(settings, tokens) as listener, asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(_serve(service, bundles, uvicorn.Server(config), listener))


async def _serve(service: Service, bundles: dict[str, Bundle], server: uvicorn.Server, listener: socket.socket) -> None:
    for stop in (signal.SIGTERM, signal.SIGINT):
        # uvicorn raises the signal again once it has drained, which would end the process before the last checkpoint.
        signal.signal(stop, lambda *_: None)
    host, port = listener.getsockname()[:2]
    url = f"{'https' if service.settings.tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
    serving = asyncio.create_task(server.serve([listener]))
    serving.add_done_callback(lambda _: _stop_if_starting(service, server))
    _log.info("starting; the first start after an install compiles for about a minute")
    async with AsyncExitStack() as stack:
        await service.replicas.start(bundles)
        stack.push_async_callback(service.replicas.stop)
        bundles.clear()
        for task in BACKGROUND:
            await stack.enter_async_context(task(service))
        # What start-up made lives for ever. Frozen, it is not walked in the middle of a request.
        gc.collect()
        gc.freeze()
        _return_free_memory()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        sys.setswitchinterval(_GIL_SECONDS)
        service.started.set()
        about = {"url": url, "store": service.replicas.store.description, "graphs": ",".join(service.replicas.loaded)}
        _log.info("ready", extra=about)
        await serving
    _log.info("stopped")


def _return_free_memory() -> None:
    """glibc would keep the room that bundles and checkpoints took while they were read: 40% more than the state."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _stop_if_starting(service: Service, server: uvicorn.Server) -> None:
    """On a signal during start-up. A thread that is compiling cannot be interrupted, and nothing is yet owed."""
    if server.should_exit and not service.started.is_set():
        os._exit(0)


def _bundles(models: tuple[str, ...]) -> dict[str, Bundle]:
    bundles = {}
    for model in models:
        name, named, folder = model.partition("=")
        if not (named and GRAPH_NAME.fullmatch(name)) or Path(model).is_dir():
            name, folder = DEFAULT_GRAPH, model
        if name in bundles:
            raise InputError(f"two bundles are given for the graph {name}: name each, as --model NAME=BUNDLE")
        bundles[name] = Bundle.load(Path(folder).expanduser())
    return bundles


def _replicas(settings: Settings) -> Replicas:
    if settings.redis_url and settings.data_dir:
        raise InputError("give --redis-url or --data-dir, not both")
    store = open_store(settings.redis_url, settings.data_dir or DEFAULT_DATA_DIR, wait_for_replicas=settings.redis_wait)
    given = {"nodes": settings.max_nodes, "pairs": settings.max_pairs, "ids": settings.max_ids}
    limits = Limits(**{name: limit for name, limit in given.items() if limit is not None})
    return Replicas(
        store,
        make_cold=functools.partial(GraphScorer.cold, limits=limits),
        max_graphs=settings.max_graphs,
        max_queued_rows=settings.max_queued_rows,
        checkpoint_seconds=settings.checkpoint_seconds,
        only=settings.only_graph,
    )


def _allow_open_files(wanted: int) -> None:
    """The usual soft limit of 1,024 would be met before our own, and with no 429."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


def _check_tls(settings: Settings) -> None:
    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key)
        except OSError as error:
            raise InputError(f"--tls-cert and --tls-key are not a PEM certificate and its key: {error}") from error
    elif settings.tls_key:
        raise InputError("--tls-key needs --tls-cert")


def _listener(settings: Settings, tokens: Tokens) -> socket.socket:
    if not (tokens or is_loopback(settings.host)):
        raise InputError(f"refusing to listen on {settings.host!r} without a token: give --token, or stay on loopback")
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        taken = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = "another program has it; stop that, or choose another with --port" if taken else error
        raise InputError(f"cannot listen on {settings.host} port {settings.port}: {cause}") from error
