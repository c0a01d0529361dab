"""An HTTP server on loopback, for the stand-ins of hosted services."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


class Request(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        is_form = self.headers.get_content_type() == "application/x-www-form-urlencoded"
        sent = self.raw = self.rfile.read(length)
        self.body = dict(parse_qsl(sent.decode())) if is_form else json.loads(sent or "null")
        with contextlib.suppress(ConnectionError):  # the client gave up
            self.server.answer(self)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def start(self, status, content_type, retry_after=None, headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After-Ms", "10")
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()

    def reply(self, body, status=200, retry_after=None):
        self.start(status, "application/json", retry_after)
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve(answer, tls=None):
    """Yields the address at which `answer(request)` handles every request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        server.answer = answer
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
