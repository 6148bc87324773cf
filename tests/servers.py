"""Real servers on free loopback ports, for tests and scripts."""

import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
_given_ports = set()


def free_port():
    """A loopback port that nothing listens on, and that this process has not been given before."""
    while True:
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def wait_until(condition, what, seconds=30.0):
    """Return the first true value of `condition()`. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except (OSError, redis.RedisError):
            pass
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.02)


class Server:
    """A program in a process of its own, which leaving a `with` block kills."""

    process = None

    def launch(self, command, log, is_ready, seconds=120, **options):
        """Start it with its output going to the file `log`, and wait until it `is_ready()`."""
        if not shutil.which(command[0]):
            raise RuntimeError(f"{command[0]} is not on the PATH")
        with log.open("ab") as output:
            self.process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
        try:
            wait_until(lambda: self.process.poll() is not None or is_ready(), f"{command[0]} to be ready", seconds)
        except BaseException:
            self.kill()
            raise
        if self.process.poll() is not None:
            raise RuntimeError(f"{command[0]} ended with status {self.process.returncode}:\n{log.read_text()[-3000:]}")
        return self

    def kill(self):
        """`kill -9`. Its files stay."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    @contextmanager
    def paused(self):
        """Its connections stay open, and it answers none of them."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class RedisServer(Server):
    """A redis-server with a folder of its own: `with RedisServer(appendonly="yes") as server: server.url`.

    Keywords are lines of redis.conf, with `_` for `-`. Without any, it keeps nothing on disk.
    """

    def __init__(self, *, password=None, tls=False, sentinel_lines=(), **settings):
        self.port = free_port()
        self.password = password
        self.folder = Path(tempfile.mkdtemp(prefix="oddlink-redis-"))
        self.certificate = self.folder / "certificate.pem" if tls else None
        self._arguments = ["--sentinel"] if sentinel_lines else []
        defaults = {"bind": HOST, "port": self.port, "dir": self.folder}
        if not sentinel_lines:
            defaults |= {"save": '""', "repl_diskless_sync_delay": 0}
        if password:
            defaults |= {"requirepass": f'"{password}"'} | ({} if sentinel_lines else {"masterauth": f'"{password}"'})
        if tls:
            defaults |= {"port": 0, "tls_port": self.port, "tls_auth_clients": "no"} | self._make_certificate()
        lines = [f"{name.replace('_', '-')} {value}" for name, value in (defaults | settings).items()]
        (self.folder / "redis.conf").write_text("\n".join([*lines, *sentinel_lines, ""]))

    @property
    def url(self):
        login = f":{self.password}@" if self.password else ""
        if self.certificate:
            return f"rediss://{login}{HOST}:{self.port}?ssl_ca_certs={self.certificate}"
        return f"redis://{login}{HOST}:{self.port}"

    def client(self):
        return redis.Redis.from_url(self.url, retry=Retry(NoBackoff(), 0), protocol=2)

    def call(self, *command):
        """Run one command on a connection of its own."""
        with self.client() as client:
            return client.execute_command(*command)

    def start(self):
        """Start, or start again on the same port and folder, and wait until it answers."""
        command = ["redis-server", self.folder / "redis.conf", *self._arguments]
        return self.launch(command, self.folder / "redis.log", lambda: self.call("PING"))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _make_certificate(self):
        key = self.folder / "key.pem"
        request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=localhost"
        options = ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", self.certificate]
        subprocess.run([*request.split(), *options], check=True, capture_output=True)
        return {"tls_cert_file": self.certificate, "tls_key_file": key}


@contextmanager
def redis_cluster(nodes=3, **settings):
    """A Redis Cluster of primaries, as a list of servers. The URL of any one reaches them all."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(nodes)]
        servers = [
            stack.enter_context(RedisServer(cluster_enabled="yes", cluster_port=bus, **settings)) for bus in buses
        ]
        for index, server in enumerate(servers):
            server.call("CLUSTER", "ADDSLOTSRANGE", index * 16384 // nodes, (index + 1) * 16384 // nodes - 1)
            server.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for server in servers[1:]:
            server.call("CLUSTER", "MEET", HOST, servers[0].port, buses[0])
        wait_until(lambda: all(b"state:ok" in server.call("CLUSTER", "INFO") for server in servers), "the cluster")
        yield servers


@dataclass
class Watched:
    """Redis servers, of which the first began as the primary, and the Sentinels that watch them."""

    url: str
    servers: list[RedisServer]
    sentinels: list[RedisServer]

    def ask(self, question):
        return self.sentinels[0].call("SENTINEL", question, "oddlink")

    def primary(self):
        port = int(self.ask("GET-MASTER-ADDR-BY-NAME")[1])
        return next(server for server in self.servers if server.port == port)

    def fail_over(self):
        """Have Sentinel promote another server, as soon as it will, and wait until it has."""
        deposed = self.primary()

        def done():
            if self.primary() is deposed:
                self.ask("FAILOVER")  # refused while one is under way
            return self.primary() is not deposed

        wait_until(done, "a failover", 60)


@contextmanager
def redis_sentinel(replicas=1, sentinels=1, down_after=500, **settings):
    """A primary, its replicas and their Sentinels. At 500 ms these also depose healthy primaries on a busy machine."""
    with ExitStack() as stack:
        primary = stack.enter_context(RedisServer(**settings))
        others = [
            stack.enter_context(RedisServer(replicaof=f"{HOST} {primary.port}", **settings)) for _ in range(replicas)
        ]
        for server in others:
            wait_until(lambda s=server: s.call("INFO")["master_link_status"] == "up", "a replica to catch up")
        wait_until(lambda: str(primary.call("INFO")).count("'online'") == replicas, "the primary to see that")
        lines = [
            f"sentinel monitor oddlink {HOST} {primary.port} {sentinels // 2 + 1}",
            f"sentinel down-after-milliseconds oddlink {down_after}",
            "sentinel failover-timeout oddlink 3000",
            *([f'sentinel auth-pass oddlink "{primary.password}"'] if primary.password else []),
        ]
        watchers = [stack.enter_context(RedisServer(sentinel_lines=lines)) for _ in range(sentinels)]
        login = f":{primary.password}@" if primary.password else ""
        places = ",".join(f"{HOST}:{watcher.port}" for watcher in watchers)
        watched = Watched(f"redis+sentinel://{login}{places}/oddlink", [primary, *others], watchers)

        def all_known():
            links = [fields[fields.index(b"master-link-status") + 1] for fields in watched.ask("REPLICAS")]
            return links.count(b"ok") == replicas and len(watched.ask("SENTINELS")) == sentinels - 1

        wait_until(all_known, "Sentinel to find the replicas and the other Sentinels")
        yield watched
