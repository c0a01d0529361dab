"""The routes to the identity provider and back. Not `st.login`, which drops the refresh token."""

import functools
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from reviewer_ui import cookies, providers
from reviewer_ui.accounts import accounts
from reviewer_ui.token_renewal import Tokens, log

# `CALLBACK` is Streamlit's own path, and so the one that is registered with providers.
SIGN_IN, CALLBACK, SIGN_OUT = "single-sign-on", "oauth2callback", "single-sign-out"
FAILED = "sign_in_failed"
_LEEWAY_SECONDS = 300

Endpoint = Callable[[Request], Awaitable[Response]]


def _redirect_to_console(request: Request, **query: str) -> Response:
    """Redirect to the console, and to the review whose link led to the provider."""
    if review := request.session.pop("review", ""):
        query["review"] = review
    return RedirectResponse(f"./?{urlencode(query)}".rstrip("?"), 302)


def _log_failures(endpoint: Endpoint) -> Endpoint:
    """Make a route log any failure and redirect to the console.

    The reason is not put in the URL, since anyone can put words into a link.
    """

    @functools.wraps(endpoint)
    async def explained(request: Request) -> Response:
        try:
            return await endpoint(request)
        except Exception as error:
            log.warning("Single sign-on failed: %s: %r", type(error).__name__, str(error)[:500])
            return _redirect_to_console(request, **{FAILED: "1"})

    return explained


@_log_failures
async def sign_in(request: Request) -> Response:
    asked = {key: request.query_params.get(key, "")[:100] for key in ("provider", "review")}
    request.session.update(asked)
    provider = providers.named(asked["provider"])
    response: Response = await provider.client.authorize_redirect(request, provider.redirect_uri)
    return response


@_log_failures
async def callback(request: Request) -> Response:
    if not request.query_params:  # after signing out
        return _redirect_to_console(request)
    provider = providers.named(request.session.get("provider", ""))
    reply = await provider.client.authorize_access_token(request, leeway=_LEEWAY_SECONDS)
    ticket = accounts().issue(Tokens(provider, reply), request.cookies.get(cookies.BROWSER, ""))
    return cookies.with_ticket(_redirect_to_console(request), ticket)


@_log_failures
async def sign_out(request: Request) -> Response:
    """At the provider too, which would otherwise sign the same person straight back in."""
    if tokens := accounts().take_ended(request.cookies.get(cookies.BROWSER, "")):
        client, back = tokens.provider.client, tokens.provider.redirect_uri
        if endpoint := (await client.load_server_metadata()).get("end_session_endpoint"):
            query = {"id_token_hint": tokens.first_id_token, "post_logout_redirect_uri": back}
            url = URL(endpoint).include_query_params(client_id=client.client_id, **query)
            return RedirectResponse(url, 302)
    return _redirect_to_console(request)
