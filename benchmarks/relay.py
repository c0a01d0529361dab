"""A TCP relay that counts requests, and the bytes that a server sends, headers included."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    port: int
    requests = received = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"

    def finish_request(self, client: socket.socket, _: object) -> None:
        with socket.create_connection(("127.0.0.1", self.port)) as server:
            threading.Thread(target=self._pump, args=[client, server, 0], daemon=True).start()
            self._pump(server, client, 1)

    def _pump(self, source: socket.socket, sink: socket.socket, counted: int) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**20):
                self.received += len(data) * counted
                self.requests += data.count(b" HTTP/1.1\r\n")
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def before(url: str) -> Iterator[Relay]:
    with Relay(("127.0.0.1", 0), socketserver.BaseRequestHandler) as relay:
        relay.port = urlsplit(url).port or 80
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay
        relay.shutdown()
