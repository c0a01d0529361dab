"""Requests whose client leaves, or whose server stops, before the reply has begun."""

import json
import socket
import time
from urllib.parse import urlsplit

import pytest

from signoff import BlockingDesk
from tests.support import foreign, stack

YES = {"decisions": [{"type": "approve"}]}


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)


def request(line, body=None):
    sent = json.dumps(body or {})
    head = f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(sent)}\r\n\r\n{sent}".encode()


def refuses_connections(url):
    try:
        connect(url).close()
    except ConnectionError:
        return True
    return False


def resume_and_leave(desk, url, after):
    """Returns the thread's id, once the gate has had the time to take the resume or to drop it."""
    (review,) = desk.wait(desk.start("batched", foreign.script(1))).reviews
    resume = {"assistant_id": "batched", "command": {"resume": {review.interrupt_id: YES}}}
    with connect(url) as client:
        client.sendall(request(f"POST /threads/{review.thread_id}/runs/stream", resume))
        time.sleep(after)
    return review.thread_id


@pytest.mark.slow
def test_the_trail_tells_what_ran_and_the_log_holds_no_error(tmp_path):
    server = foreign.Foreign(foreign.project(tmp_path), "")
    with stack.up(tmp_path) as running, BlockingDesk(running.url) as desk:
        for line in ("POST /threads/search", "POST /signoff/v1/slack"):
            with connect(running.url) as client:
                client.sendall(request(line)[:-1])
        threads = [resume_and_leave(desk, running.url, each) for each in (0.003, 0.01, 0.03, 0.5)]
        stack.eventually(lambda: server.steps(threads[-1]))
        for thread in threads:
            stack.eventually(lambda t=thread: is_settled(desk, t))
            outcomes = [entry.outcome for entry in desk.trail(thread_id=thread)]
            assert outcomes == ["applied"] * len(server.steps(thread))

        with connect(running.url) as late:
            stream = request("GET /signoff/v1/changes")
            late.sendall(stream[:-1])
            desk.policy()  # by now, the server has begun to read it
            running.process.terminate()
            stack.eventually(lambda: refuses_connections(running.url))
            late.sendall(stream[-1:])
            assert late.recv(12) in (b"HTTP/1.1 503", b"HTTP/1.1 200")
        running.process.wait(60)

    assert "Traceback" not in (tmp_path / ".signoff/logs/server.log").read_text()


def is_settled(desk, thread_id):
    entries = desk.trail(thread_id=thread_id)
    return all(entry.result or entry.outcome == "failed" for entry in entries)
