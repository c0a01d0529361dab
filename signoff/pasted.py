"""Clean and check pasted keys and URLs. An error names the setting, and never quotes its value."""

import re

import httpx

from signoff.errors import Invalid
from signoff.text import bare

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def key(text: str, name: str) -> str:
    """Return an API key without the spaces, quotes or `Bearer` that were copied with it."""
    text = bare(re.sub(r"(?i)\Abearer\s+", "", bare(text)))
    if not (text and text.isascii() and text.isprintable()):
        raise Invalid(f"{name} is blank, or holds a character that no key has. Paste it again.")
    return text


def address(text: str, name: str) -> str:
    """Check and normalise a server's URL.

    With no scheme, it is https, unless it has a port or is on this machine.
    """
    text = bare(text).rstrip("/")
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
        if "://" not in text and url.host not in LOOPBACK and url.port is None:
            url = url.copy_with(scheme="https")
        usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except httpx.InvalidURL:
        usable = False
    if not usable or url.userinfo or "%" in url.host:
        raise Invalid(
            f"{name} must look like https://example.com or http://127.0.0.1:8000, with half-width "
            "punctuation and no password."
        )
    return str(url).rstrip("/")
