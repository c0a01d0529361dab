"""A receiver of webhooks on loopback, which checks each with the reference library."""

import base64
import contextlib
import threading

from standardwebhooks import Webhook

from tests.support import web

SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes....").decode()


class Hook:
    def __init__(self):
        self.taken, self.tried, self.status, self.retry_after = [], [], 200, None
        self.answers = threading.Event()
        self.answers.set()

    def __call__(self, request):
        event = Webhook(SECRET).verify(request.raw, dict(request.headers))
        self.tried.append(request.headers["webhook-id"])
        self.answers.wait(60)
        if (status := self.status) == 200:
            self.taken.append(event | {"id": request.headers["webhook-id"]})
        request.start(status, "text/plain", self.retry_after, [("Location", self.url)])

    def types(self):
        return [event["type"] for event in self.taken]

    def table(self, *events, secret=SECRET):
        wanted = f"events = {list(events)}\n" if events else ""
        return f"[[webhook]]\nurl = {self.url!r}\nsecret = {secret!r}\n{wanted}"


@contextlib.contextmanager
def hook():
    with web.serve(taken := Hook()) as url:
        taken.url = f"{url}/a-hidden-path"
        try:
            yield taken
        finally:
            taken.answers.set()
