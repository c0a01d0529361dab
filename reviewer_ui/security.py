"""Middleware that keeps other sites, other ports and plain HTTP away from the console."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from reviewer_ui import cookies
from signoff import pasted
from signoff.settings import ClientSettings

# The browser fetches nothing from elsewhere, and no other page can frame ours to steal a click.
POLICY = "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
_REFUSAL = "This page is not the console's own. Behind a proxy, set SIGNOFF_CONSOLE_URL."


def public_origin() -> str:
    """Return the origin of `SIGNOFF_CONSOLE_URL`, or "" if that is not set.

    Its default is not trusted, since another program may be listening there.
    """
    settings = ClientSettings()
    if "console_url" not in settings.model_fields_set:
        return ""
    url = urlsplit(pasted.address(settings.console_url, "SIGNOFF_CONSOLE_URL"))
    return f"{url.scheme}://{url.netloc}"


@dataclass
class Protection:
    """ASGI middleware that refuses other origins, sets the content policy and secures cookies."""

    app: ASGIApp
    public: str
    """The origin at which people reach the console through a proxy, if there is one."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        origin = request.headers.get("origin")
        if origin is not None and origin not in self._allowed_origins(request):
            http = scope["type"] == "http"
            refusal = PlainTextResponse(_REFUSAL, 403) if http else WebSocketClose(1008)
            return await refusal(scope, receive, send)
        if origin == self.public:  # a proxy may have changed it, and Streamlit compares the two
            MutableHeaders(scope=scope)["host"] = urlsplit(self.public).netloc

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._set_security_headers(request, MutableHeaders(scope=message))
            await send(message)

        return await self.app(scope, receive, stamped)

    def _allowed_origins(self, request: HTTPConnection) -> set[str]:
        """Return the allowed origins. Streamlit alone would accept any port of this machine."""
        host = request.headers.get("host", "")
        own = {f"https://{host}", self.public or f"https://{host}"}
        over_tls = _came_over_tls(request) or self.public == f"https://{host}"
        return own if over_tls else own | {f"http://{host}"}

    def _set_security_headers(self, request: HTTPConnection, headers: MutableHeaders) -> None:
        headers["Content-Security-Policy"] = POLICY
        given = headers.getlist("set-cookie")
        is_page = "text/html" in request.headers.get("accept", "")
        if is_page and cookies.BROWSER not in request.cookies:
            given.append(cookies.new_browser())
        secure = _came_over_tls(request) or self.public.startswith("https:")
        del headers["set-cookie"]
        for cookie in given:
            lacks = secure and "secure" not in cookie.lower().split("; ")
            headers.append("set-cookie", f"{cookie}; Secure" if lacks else cookie)


def _came_over_tls(request: HTTPConnection) -> bool:
    """Whether the request used TLS, here or at a proxy.

    A proxy is believed from any address: the header can only make the console stricter.
    """
    forwarded = request.headers.get("x-forwarded-proto", "").partition(",")[0].strip().lower()
    return bool({request.scope["scheme"], forwarded} & {"https", "wss"})
