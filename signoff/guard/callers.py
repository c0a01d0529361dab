"""Who gets in. Callers that the platform has verified, such as hosted Studio, never come here."""

import contextlib
import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from signoff.errors import Refused

_STUDIO = re.compile(r"https://([a-z]+\.)?smith\.langchain\.com")
# As on a server without auth. A name here would become every run's `user_id`.
ANYONE = ""


def admit(headers: Mapping[bytes, bytes], *, local: bool) -> str:
    if not local:
        raise Refused(
            "This server admits only callers that the platform has verified. Send a LangSmith API "
            "key as x-api-key, with the header x-auth-scheme: langsmith"
        )
    origin, host = (headers.get(name, b"").decode("latin-1") for name in (b"origin", b"host"))
    if _STUDIO.fullmatch(origin):
        return ANYONE
    if origin:
        raise Refused("A web page other than Studio may not call this server")
    if not _is_private(host):
        raise Refused("Call this server by its IP address or a local name, such as localhost")
    return ANYONE


def _is_private(host: str) -> bool:
    """A page can point its own public name at this machine, and then reads without an origin."""
    with contextlib.suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        if "." not in name or name.endswith((".localhost", ".local", ".internal")):
            return True
        return bool(ipaddress.ip_address(name))
    return False
