"""A real `oddlink serve` on a free loopback port, for tests and scripts."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

from tests.servers import HOST, Server, free_port

ODDLINK = Path(sys.executable).with_name("oddlink")
START_SECONDS = 280
"""Long enough to compile every kernel on a busy machine."""


class Service(Server):
    """`with Service("--model", bundle) as service: service.http.post(...)`.

    Without `--redis-url` or `--data-dir` it keeps its state in a folder of its own. `token` is given to the service
    as `--token`, and sent by `http` and `socket`.
    """

    def __init__(self, *arguments, token=None, env=None, program=ODDLINK):
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix="oddlink-service-"))
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=120, trust_env=False)
        self._command = [program, "serve", "--port", self.port, *arguments, *(["--token", token] if token else [])]
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("ODDLINK_")} | (env or {})

    def start(self):
        """Start, or start again on the same port and state, and wait until it is ready."""
        return self.launch(
            self._command, self.folder / "log", self.ready, START_SECONDS, cwd=self.folder, env=self._env
        )

    def ready(self):
        try:
            return self.http.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def socket(self, path, **options):
        """A WebSocket: `with service.socket("/v1/graphs/default/stream") as socket`."""
        options = {"additional_headers": self.headers, "max_size": None, "proxy": None} | options
        return connect(f"ws://{HOST}:{self.port}{path}", **options)

    def metric(self, name, **labels):
        """The sum of the samples of this name that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").raise_for_status().text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def stop(self):
        """SIGTERM. Gives the exit status."""
        self.process.terminate()
        return self.process.wait(120)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        shutil.rmtree(self.folder, ignore_errors=True)
