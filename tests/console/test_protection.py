"""Which origins the console takes, and when its cookies are `Secure`."""

import os

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from reviewer_ui.accounts import Accounts
from reviewer_ui.security import Protection, public_origin

PUBLIC, OWN = "https://signoff.example.com", "127.0.0.1:8600"
TLS = {"x-forwarded-proto": "https"}


async def page(request):
    response = Response()
    response.set_cookie("_streamlit_user", "li")
    return response


async def socket(connection):
    await connection.accept()
    await connection.close()


def client(public, headers):
    """It calls the application in this process, and opens no connection."""
    os.environ["SIGNOFF_CONSOLE_URL"] = public
    app = Starlette(routes=[Route("/", page, methods=["GET", "POST"]), WebSocketRoute("/", socket)])
    return TestClient(Protection(app, public_origin()), headers={"host": OWN} | headers)


@pytest.mark.parametrize(
    ("public", "headers", "origin", "taken"),
    [
        ("", {}, f"http://{OWN}", True),
        ("", {}, "http://127.0.0.1:8501", False),
        ("", {}, "http://localhost:8601", False),
        ("", {}, "http://127.0.0.1", False),
        ("", {}, "null", False),
        ("", {}, "", False),
        ("", TLS, f"https://{OWN}", True),
        ("", TLS, f"http://{OWN}", False),
        ("https://Signoff.example.com:443/reviews/", {}, PUBLIC, True),
        (PUBLIC, {}, f"http://{OWN}", True),
        (PUBLIC, {}, f"{PUBLIC}:8443", False),
        (PUBLIC, {"host": "signoff.example.com"}, "http://signoff.example.com", False),
    ],
)
def test_only_the_console_s_own_origin_is_taken(public, headers, origin, taken):
    browser = client(public, headers | {"origin": origin})
    try:
        with browser.websocket_connect("/"):
            connected = True
    except WebSocketDisconnect:
        connected = False

    assert (connected, browser.post("/").status_code) == (taken, 200 if taken else 403)


@pytest.mark.parametrize(
    ("public", "headers", "secure"), [("", {}, False), ("", TLS, True), (PUBLIC, {}, True)]
)
def test_every_cookie_is_secure_behind_tls(public, headers, secure):
    reply = client(public, headers).get("/", headers={"accept": "text/html"})

    assert [c.endswith("; Secure") for c in reply.headers.get_list("set-cookie")] == [secure] * 2


def test_signing_out_ends_every_sign_in_of_that_browser_and_no_other():
    accounts = Accounts()
    first, second, other = (accounts.issue("t", browser) for browser in "aab")
    code = accounts.code_for(first)
    assert (accounts.redeem(code), accounts.redeem(code)) == (first, None)

    accounts.sign_out("a", first)

    assert [accounts.token(t) for t in (first, second, other)] == [None, None, "t"]
