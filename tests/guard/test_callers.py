"""Who gets in, on the deployment as it is committed."""

import json

import httpx
import pytest

from signoff import Refused
from signoff.guard.callers import admit_in_open_mode
from tests.conftest import emptied
from tests.support import web
from tests.support.browser import chromium

STUDIO = "https://smith.langchain.com"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:1"}, 200),
        ({"origin": STUDIO, "x-auth-scheme": "langsmith"}, 200),
        ({"origin": "https://eu.smith.langchain.com"}, 200),
        ({"origin": "https://smith.langchain.com.example.com"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "https://example.com", "x-auth-scheme": "langsmith"}, 403),
        ({"host": "rebound.example.com", "x-auth-scheme": "langsmith"}, 403),
    ],
)
def test_no_page_but_studio_gets_in(demo, headers, status):
    with httpx.Client(base_url=demo.url, trust_env=False) as client:
        made = client.post("/threads", json={}, headers=headers)

        assert made.status_code == status
        assert client.post("/threads/count", json={}).json() == (status == 200)


def test_studio_passes_the_preflight(demo):
    asks = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "x-auth-scheme",
    }
    reply = httpx.options(
        f"{demo.url}/threads", headers={"origin": STUDIO, **asks}, trust_env=False
    )

    assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, STUDIO)


def test_a_page_in_a_browser_cannot_call_plain_langgraph_dev(plain):
    url = emptied(plain).url
    tries = [{"mode": "no-cors"}, {"headers": {"x-auth-scheme": "langsmith"}}]
    with (
        web.serve(lambda request: request.reply({})) as elsewhere,
        chromium() as browser,
    ):
        page = browser.new_page()
        page.goto(elsewhere)
        for options in tries:
            request = json.dumps({"method": "POST", "body": "{}", **options})
            page.evaluate(f"fetch('{url}/threads', {request}).then(() => 0, () => 0)")

        assert httpx.post(f"{url}/threads/count", json={}, trust_env=False).json() == 0


def test_only_a_local_server_admits_an_unverified_caller():
    with pytest.raises(Refused, match="verified"):
        admit_in_open_mode({b"origin": STUDIO.encode()}, local=False)


def test_a_page_that_the_deployment_names_gets_in_and_a_wildcard_names_none():
    ours = {b"origin": b"https://chat.example.com"}

    assert (
        admit_in_open_mode(ours, local=True, cors={"allow_origins": ["https://chat.example.com"]})
        == ""
    )
    for cors in (None, {"allow_origins": ["*"]}, {"allow_origins": ["https://example.com"]}):
        with pytest.raises(Refused, match="http.cors"):
            admit_in_open_mode(ours, local=True, cors=cors)
