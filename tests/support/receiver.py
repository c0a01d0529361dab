"""A webhook on loopback, for Apprise's `json://`."""

import contextlib
import time

from tests.support import web


class Receiver:
    def __init__(self):
        self.messages, self.tries, self.status, self.delay = [], [], 200, 0

    def __call__(self, request):
        self.tries.append(time.monotonic())
        if (status := self.status) == 200:
            self.messages.append(f"{request.body['title']}\n{request.body['message']}")
        time.sleep(self.delay)
        request.reply({}, status)

    def about(self, review):
        return [message for message in self.messages if review.id in message]


@contextlib.contextmanager
def receiver():
    with web.serve(taken := Receiver()) as url:
        taken.address = url.replace("http", "json") + "/a-secret"
        yield taken
