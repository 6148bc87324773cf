"""A loopback proxy that can cut a connection in the middle of a reply."""

import socket
import threading
from contextlib import suppress

from tests.servers import HOST


class CuttingProxy:
    """Forwards to a port. After `cut(marker)`, the next request that holds those bytes gets half of its reply."""

    def __init__(self, target_port):
        self._target = (HOST, target_port)
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._markers = []
        self.cuts = 0

    def cut(self, marker):
        self._markers.append(marker)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _close(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(self._target)
                except OSError:
                    _close(client)
                    continue
                doomed = threading.Event()
                for work in (self._requests, self._replies):
                    threading.Thread(target=work, args=(client, server, doomed), daemon=True).start()

    def _requests(self, client, server, doomed):
        with suppress(OSError):
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := client.recv(1 << 20):
                with suppress(IndexError):
                    if self._markers[0] in data:
                        self._markers.pop(0)
                        doomed.set()
                server.sendall(data)
        _close(client, server)

    def _replies(self, client, server, doomed):
        with suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := server.recv(1 << 20):
                if doomed.is_set():
                    self.cuts += 1
                    client.sendall(data[: len(data) // 2])
                    break
                client.sendall(data)
        _close(client, server)


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
