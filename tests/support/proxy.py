"""A proxy in front of a server, which can refuse a request, or lose it or its reply."""

import contextlib
import re

import httpx

from tests.support import web


class Proxy:
    def __init__(self, client):
        self.client, self.seen, self.losing = client, [], None
        self.refusing = None

    def lose(self, pattern, *, delivered):
        """Drop the connection of the next request that matches, before or after passing it on."""
        self.losing = (re.compile(pattern), delivered)

    def __call__(self, request):
        line = f"{request.command} {request.path}"
        self.seen.append(line)
        if self.refusing and re.fullmatch(self.refusing, line):
            return request.reply({"detail": "The disk is full."}, 500)
        lost, delivered = False, True
        if self.losing and self.losing[0].fullmatch(line):
            lost, delivered, self.losing = True, self.losing[1], None
        if delivered:
            passed = {k: v for k, v in request.headers.items() if k.lower() == "last-event-id"}
            reply = self.client.request(
                request.command, request.path, json=request.body, headers=passed
            )
            if not lost:
                request.start(reply.status_code, reply.headers.get("content-type", ""))
                request.wfile.write(reply.content)
        return None


@contextlib.contextmanager
def before(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        proxy = Proxy(client)
        with web.serve(proxy) as proxy.url:
            yield proxy
