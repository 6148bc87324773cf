"""Real receivers on free loopback ports: a webhook's, Alertmanager and Prometheus."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from tests.servers import HOST, Server, free_port

DEPLOY = Path(__file__).parents[2] / "deploy"


class Hook:
    """Keeps what it accepts. Until `listen`, connections are refused; `answer` is its status, None to hang."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}/hook/s3cret-path"
        self.answer = 204
        self.tried, self.accepted = [], []
        self._server = None
        self._ending = threading.Event()

    def listen(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                call, answer = (dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))), hook.answer
                hook.tried.append(call)
                if answer is None:
                    hook._ending.wait()
                    return
                if answer < 300:
                    hook.accepted.append(call)
                self.send_response(answer)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def events(self):
        return [json.loads(body) for _, body in self.accepted]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ending.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()


class Monitor(Server):
    """A server of the Prometheus family. It has its address before it starts."""

    def __init__(self, folder, programs, *arguments):
        self.address = f"{HOST}:{free_port()}"
        self.url = f"http://{self.address}"
        program = next(filter(None, map(shutil.which, programs)), programs[0])
        self._command = [program, f"--web.listen-address={self.address}", *arguments]
        self._log = folder / f"{programs[0]}.log"

    def start(self):
        self.launch(self._command, self._log, self._ready)

    def get(self, path, **params):
        return httpx.get(self.url + path, params=params, trust_env=False, verify=False).raise_for_status()

    def _ready(self):
        try:
            return self.get("/-/ready")
        except httpx.HTTPError:
            return False


def alertmanager(folder):
    """With the deployment's own configuration."""
    arguments = [f"--config.file={DEPLOY}/alertmanager/alertmanager.yml", f"--storage.path={folder}/alertmanager"]
    return Monitor(folder, ["alertmanager", "prometheus-alertmanager"], *arguments, "--cluster.listen-address=")


def firing(monitor, name):
    return [alert for alert in monitor.get("/api/v2/alerts").json() if alert["labels"]["alertname"] == name]
