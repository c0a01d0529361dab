"""A redirect takes no credential elsewhere, changes no request, and passes for no answer."""

import contextlib
import os

import pytest

from signoff import Desk, Unreachable
from signoff.config import addresses
from signoff.runtime import connection
from tests.support import web


@contextlib.contextmanager
def redirecting(status, location, path="/"):
    """Yields its address, and the requests that it did not redirect."""
    answered = []

    def answer(request):
        if request.path.startswith(path):
            headers = [("Location", location.format(path=request.path))] if location else []
            return request.start(status, "text/html", headers=headers)
        answered.append(request)
        return request.reply({})

    with web.serve(answer) as url:
        yield url, answered


@pytest.mark.parametrize("status", [302, 308])
async def test_nothing_goes_to_another_origin_and_the_error_gives_its_address(status):
    os.environ["LANGSMITH_API_KEY"], reached = "key", []
    with (
        web.serve(reached.append) as other,
        redirecting(status, other + "/api{path}?state=secret") as (url, _),
    ):
        async with Desk(url, token="token") as desk:
            with pytest.raises(Unreachable, match=rf"redirects to {other}/api \(status {status}\)"):
                await desk.agents()

    assert reached == []


@pytest.mark.parametrize(
    ("status", "location"), [(302, "/login"), (303, "/login"), (302, ""), (308, "{path}")]
)
async def test_a_redirect_is_not_taken_for_a_server_without_a_guard(status, location):
    with redirecting(status, location, "/signoff") as (url, _):
        async with Desk(url) as desk:
            with pytest.raises(Unreachable, match="redirects to"):
                await desk.policy()


@pytest.mark.parametrize(("status", "followed"), [(301, False), (302, False), (307, True)])
async def test_a_post_arrives_whole_or_not_at_all(status, followed):
    with redirecting(status, "/api{path}", "/threads") as (url, answered):
        async with connection.connect(url, "token") as client:
            with contextlib.suppress(Unreachable), connection.translate_errors(url):
                await client.http.post("/threads", json={"a": 1})

    arrived = [(r.command, r.body, r.headers["Authorization"]) for r in answered[1:]]
    assert arrived == [("POST", {"a": 1}, "Bearer token")] * followed


def test_a_notification_that_is_sent_to_a_sign_in_page_has_failed():
    with redirecting(302, "/login", "/hook") as (url, answered):
        sent = addresses.sender(f"{url}/hook".replace("http", "json")).notify("text")

    assert (bool(sent), answered) == (False, [])
