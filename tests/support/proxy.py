"""A proxy in front of a server, which can hold, refuse or lose a request, or alter its reply."""

import contextlib
import math
import re

import httpx

from tests.support import stack, web

_PASSED = re.compile("authorization|last-event-id|idempotency-key|x-.*", re.IGNORECASE)


class Proxy:
    def __init__(self, client):
        self.client, self.seen, self.losing = client, [], None
        self.refusals, self.altering = 0, lambda line, body: body
        self.holding = None

    def refuse(self, pattern, status=500, *, times=math.inf, retry_after=None):
        self.refusing, self.refusals, self.refusal = pattern, times, (status, retry_after)

    def lose(self, pattern, *, delivered, status=None, then=lambda: None):
        """Drop the connection of the next request that matches, before or after passing it on.

        With a `status`, answer with that instead of dropping it. `then` is called before either.
        """
        self.losing = (re.compile(pattern), delivered, status, then)

    def hold(self, pattern, meanwhile):
        """Call `meanwhile()` before the next request that matches is passed on."""
        self.holding = (re.compile(pattern), meanwhile)

    def __call__(self, request):
        line = f"{request.command} {request.path}"
        self.seen.append(line)
        if self.refusals and re.fullmatch(self.refusing, line):
            self.refusals -= 1
            return request.reply({"detail": "The disk is full."}, *self.refusal)
        if self.holding and self.holding[0].fullmatch(line):
            meanwhile, self.holding = self.holding[1], None
            meanwhile()
        lost, delivered, status = False, True, None
        if self.losing and self.losing[0].fullmatch(line):
            lost, (_, delivered, status, then), self.losing = True, self.losing, None
            then()
        if delivered:
            passed = {k: v for k, v in request.headers.items() if _PASSED.fullmatch(k)}
            asked = {"json": request.body, "headers": passed}
            with self.client.stream(request.command, request.path, **asked) as reply:
                self._pass_back(request, line, reply, lost)
        return request.reply({"detail": "The reply was lost."}, status) if status else None

    def _pass_back(self, request, line, reply, lost):
        live = "/signoff/v1/changes" in line and reply.is_success
        if not live:
            reply.read()
        if not lost:
            back = [(k, v) for k, v in reply.headers.items() if _PASSED.fullmatch(k)]
            request.start(reply.status_code, reply.headers.get("content-type", ""), headers=back)
            with contextlib.suppress(OSError, httpx.HTTPError):
                for text in reply.iter_text() if live else [self.altering(line, reply.text)]:
                    request.wfile.write(text.encode())


@contextlib.contextmanager
def before(url):
    with stack.http(url) as client:
        proxy = Proxy(client)
        with web.serve(proxy) as proxy.url:
            yield proxy
