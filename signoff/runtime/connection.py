"""The HTTP client for a LangGraph server, with its retries and readable errors."""

import asyncio
import contextlib
import json
import random
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

import httpx
import tenacity
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import InternalServerError

from signoff import pasted, problems
from signoff.errors import (
    Invalid,
    NotFound,
    Overloaded,
    Refused,
    SignedOut,
    SignoffError,
    Stale,
    Unreachable,
)
from signoff.runtime.aegra import Aegra, is_aegra
from signoff.settings import ClientSettings
from signoff.text import one_line
from signoff.translatable import words

T = TypeVar("T")

REPLY_SECONDS = 60
UPSTREAM = "the gateway's upstream"
"""What a gateway's callers are told in place of an address that is not for them."""
LOOKS = (0.1, 0.4, 1.0, 2.0, 4.0)
AGAIN, IDEMPOTENCY_KEY = "retry-after", "idempotency-key"
FROM_DESK = "signoff-desk"
"""A header. A gate shows a desk the threads that its person may review, as it shows no chat app."""
_DROPPED_CONNECTION_ERRORS = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
BUSY = (408, 429)
NO_ANSWER = (502, 503, 504)
"""The statuses by which a proxy says that it has had no answer from its server."""
UNCONFIRMED = words(
    "The server did not confirm in time. Open the review again to see whether it still waits."
)
_RETRY_LIMIT_SECONDS = 3
_MOST_REDIRECTS = 5
# A server closes a connection that has been idle for 5 s, and a request sent just then is lost.
_IDLE_SECONDS = 2


class _Redirected(httpx.RequestError):
    """A redirect was not followed.

    It is not a status error, so that no caller takes it for the server's own answer.
    """


class Unanswered(Exception):
    """A process that has since stopped was about to make this request, and may have made it."""

    def __init__(self, *, may_repeat: bool) -> None:
        self.may_repeat = may_repeat


def _says_when_to_retry(response: httpx.Response) -> bool:
    """Whether it is a 429 with `Retry-After`. Nothing was done, so any request can go again."""
    return response.status_code == 429 and response.headers.get(AGAIN, "").isdecimal()


def _last_reply(state: tenacity.RetryCallState) -> httpx.Response:
    assert state.outcome
    return cast(httpx.Response, state.outcome.result())


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


class _Client(httpx.AsyncClient):
    _asked = False
    _aegra: Aegra | None = None

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        if not self._asked:
            info = await self._send_with_retries(self.build_request("GET", "/info"))
            if not self._aegra and is_aegra(info):
                self._aegra = Aegra(self, self._send_with_retries)
            self._asked = info.status_code < 500 and info.status_code not in BUSY
            if not self._asked:  # a request that is meant for another kind of server could do harm
                return info
        answer = self._aegra and await self._aegra.answer(request)
        return answer or await self._send_with_retries(request, **options)

    async def _send_with_retries(self, request: httpx.Request, **options: Any) -> httpx.Response:
        """Send a request, and retry on a dropped connection if it is harmless to repeat."""
        reads = request.url.path.endswith(("/search", "/count", "/history", "/checkpoint"))
        harmless = reads or request.method in ("GET", "PATCH")
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(_DROPPED_CONNECTION_ERRORS),
            stop=tenacity.stop_after_attempt(3 if harmless else 1),
            reraise=True,
        )
        return await retrying(self._once, request, options)

    @tenacity.retry(
        retry=tenacity.retry_if_result(_says_when_to_retry),
        wait=lambda state: int(_last_reply(state).headers[AGAIN]) + random.random() / 10,
        stop=tenacity.stop_before_delay(_RETRY_LIMIT_SECONDS),
        retry_error_callback=_last_reply,
    )
    async def _once(self, request: httpx.Request, options: dict[str, Any]) -> httpx.Response:
        response = await self._following_redirects(request, options)
        if response.status_code == 429:
            await response.aread()  # which frees its connection
        if response.status_code == 500:
            await asyncio.sleep(0.2)  # the server closes this connection next: do not reuse it
        return response

    async def _following_redirects(
        self, request: httpx.Request, options: dict[str, Any]
    ) -> httpx.Response:
        """Follow only a 307 or 308 within the origin.

        httpx would give `x-api-key` to any host, and turn a POST into a GET. The other statuses
        may lead to a sign-in page, and do not say that the request has had no effect.
        """
        step = request
        for _ in range(_MOST_REDIRECTS + 1):
            response = await super().send(step, **options)
            if not response.is_redirect:
                return response
            await response.aclose()
            step = response.next_request or step
            if response.status_code not in (307, 308) or _origin(step.url) != _origin(request.url):
                break
        # Without the query and the password, which may be secrets.
        target = str(step.url.copy_with(userinfo=b"", query=None, fragment=None))
        route = request.url.path.removeprefix(self.base_url.path.rstrip("/"))
        raise _Redirected(
            f"redirects to {one_line(target.removesuffix(route), 200)} "
            f"(status {response.status_code})"
        )


def is_lost(error: httpx.HTTPError) -> bool:
    """Whether the request may have arrived, although no reply from the server has."""
    if isinstance(error, InternalServerError):
        return error.status_code in NO_ANSWER and not problems.load(error.body)
    return isinstance(error, (*_DROPPED_CONNECTION_ERRORS, httpx.ReadTimeout))


async def send_once(
    send: Callable[[], Awaitable[T]], check_if_applied: Callable[[], Awaitable[T | None]]
) -> T:
    """Make a request that must not be repeated. If no reply comes, look for what it did."""
    try:
        return await send()
    except Unanswered as error:
        if (found := await check_if_applied()) is not None:
            return found
        if error.may_repeat:
            return await send_once(send, check_if_applied)
    except httpx.HTTPError as error:
        if not is_lost(error):
            raise
    for pause in LOOKS:
        await asyncio.sleep(pause)
        with contextlib.suppress(httpx.HTTPError):
            if (found := await check_if_applied()) is not None:
                return found
    raise Unreachable(
        words(
            "The connection dropped, and the server shows no sign of the request. It was not "
            "sent again. It is safe to decide again: if the first did arrive, you will be told so."
        )
    )


@contextlib.contextmanager
def reading_back() -> Iterator[None]:
    """For reads that find out what a request did. If they fail, it may still have had effect."""
    try:
        yield
    except httpx.HTTPError as error:
        raise Unreachable(UNCONFIRMED) from error


@contextlib.contextmanager
def tolerating_500(when: bool = True) -> Iterator[None]:
    """Suppress a 500, as for a thread that the server cannot write as JSON.

    An outage has another status.
    """
    try:
        yield
    except InternalServerError as error:
        if not when or error.status_code != 500:
            raise


def server_url(typed: str | None) -> str:
    return pasted.address(typed or ClientSettings().url, "--url or SIGNOFF_URL")


def studio_url(url: str, thread_id: str = "") -> str:
    return f"https://smith.langchain.com/studio/{thread_id and f'thread/{thread_id}'}?baseUrl={url}"


def connect(url: str, token: str | None) -> LangGraphClient:
    """Create a desk's client, with the given token or else the one in the settings."""
    usual = ClientSettings().token
    headers = credentials(token or (usual.get_secret_value() if usual else None))
    return client_for(url, headers | {FROM_DESK: "true"})


def credentials(token: str | None) -> dict[str, str]:
    """Build the headers for the token, and for any LangSmith key."""
    settings, headers = ClientSettings(), {}
    if token:
        headers["Authorization"] = f"Bearer {pasted.key(token, 'The token')}"
    if settings.langsmith_api_key:
        key = settings.langsmith_api_key.get_secret_value()
        headers["x-api-key"] = pasted.key(key, "LANGSMITH_API_KEY")
        if not token:  # or a deployment with auth of its own would not have the platform verify it
            headers["x-auth-scheme"] = "langsmith"
    return headers


def client_for(url: str, headers: Mapping[str, str]) -> LangGraphClient:
    # Not `get_client`: it retries for 8 s before it admits that the server is down.
    return LangGraphClient(_Client(headers=headers, **http_options(url)))


def http_options(url: str) -> dict[str, Any]:
    local = httpx.URL(url).host in pasted.LOOPBACK
    return {
        "base_url": url,
        # Following a run holds a connection, and must not make a decision wait for one.
        "limits": httpx.Limits(
            max_connections=None, max_keepalive_connections=20, keepalive_expiry=_IDLE_SECONDS
        ),
        "timeout": httpx.Timeout(REPLY_SECONDS, connect=5),
        "trust_env": not local,  # no proxy can reach our loopback
        "verify": not (local and url.startswith("http:")),  # loading the authorities takes 40 ms
    }


@contextlib.contextmanager
def translate_errors(url: str) -> Iterator[None]:
    """Turn the SDK's errors into ours."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        raise _status_error(error, url) from error
    except _Redirected as error:
        raise Unreachable(
            f"The address {url} {error}, and Signoff did not follow. If the server is there, name "
            "it with --url or SIGNOFF_URL. If that is a sign-in page, have the proxy let API "
            "requests through."
        ) from error
    except httpx.ReadTimeout as error:
        raise too_slow(url) from error
    except (httpx.TransportError, json.JSONDecodeError) as error:
        raise _unreachable(url) from error


def too_slow(url: str) -> Unreachable:
    return Unreachable(f"The server at {url} has not answered in {REPLY_SECONDS} s. Try again.")


def _unreachable(url: str) -> Unreachable:
    if url == UPSTREAM:
        return Unreachable(
            "The gateway is up, and the LangGraph server behind it does not answer. Earlier votes "
            "are kept. Try again, and you will be told if a decision did arrive."
        )
    return Unreachable(
        f"No LangGraph server answers at {url}. Start one with `signoff up` (or scripts/run), "
        "or name another with --url or SIGNOFF_URL."
    )


def _status_error(error: httpx.HTTPStatusError, url: str) -> SignoffError:
    status, said = error.response.status_code, one_line(str(error), 500)
    if ours := problems.load(getattr(error, "body", None)):
        return ours
    if status in (401, 403):
        return (SignedOut if status == 401 else Refused)(
            words("The server refused: {said}. Check --token or SIGNOFF_TOKEN.", said=said)
        )
    if status == 409:
        return Stale(said)
    if status in BUSY:
        return Overloaded(
            words(
                "The server at {url} has too many requests (status {status}). Try again.",
                url=url,
                status=status,
            )
        )
    if status in NO_ANSWER:
        return Unreachable(
            f"The proxy at {url} got no answer from the LangGraph server (status {status}). It may "
            "be starting or overloaded. Try again."
        )
    # Every server has the search routes, so this one is something else.
    elsewhere = status == 404 and error.request.url.path.endswith("/search")
    if elsewhere or status in (405, 501):
        return _unreachable(url)
    if status in (400, 404, 413, 422):
        kind = NotFound if status == 404 else Invalid
        return kind(words("The server at {url} says: {said}", url=url, said=said))
    failed = words(
        "The server at {url} failed with status {status}: {said}", url=url, status=status, said=said
    )
    return SignoffError(failed)
