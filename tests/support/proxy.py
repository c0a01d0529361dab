"""A proxy in front of a server, which can refuse a request, lose it, or lose or alter its reply."""

import contextlib
import math
import re

import httpx

from tests.support import web


class Proxy:
    def __init__(self, client):
        self.client, self.seen, self.losing = client, [], None
        self.refusals, self.altering = 0, lambda line, body: body

    def refuse(self, pattern, status=500, *, times=math.inf, retry_after=None):
        self.refusing, self.refusals, self.refusal = pattern, times, (status, retry_after)

    def lose(self, pattern, *, delivered):
        """Drop the connection of the next request that matches, before or after passing it on."""
        self.losing = (re.compile(pattern), delivered)

    def __call__(self, request):
        line = f"{request.command} {request.path}"
        self.seen.append(line)
        if self.refusals and re.fullmatch(self.refusing, line):
            self.refusals -= 1
            return request.reply({"detail": "The disk is full."}, *self.refusal)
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
                request.wfile.write(self.altering(line, reply.text).encode())
        return None


@contextlib.contextmanager
def before(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        proxy = Proxy(client)
        with web.serve(proxy) as proxy.url:
            yield proxy
