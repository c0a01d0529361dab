"""Calling an outside API, and saying in words why that failed."""

from collections.abc import Callable
from typing import Any

import httpx
from langchain.tools import ToolException

from graphs.settings import variable
from signoff import Invalid, pasted
from signoff.text import one_line

TIMEOUT_SECONDS = 15.0


def key(service: str, name: str) -> str:
    """Read an API key from the variable `name`, or raise `ToolException`."""
    value = variable(name)
    if not value:
        raise ToolException(f"{service} is not configured: set {name} in .env and restart.")
    return _read(pasted.key, value, name)


def address(name: str, usual: str, path: str) -> str:
    """Build a URL from the base in the variable `name`, or else `usual`, and the path."""
    return _read(pasted.address, variable(name) or usual, name) + path


def _read(reader: Callable[[str, str], str], value: str, name: str) -> str:
    try:
        return reader(value, name)
    except Invalid as error:
        raise ToolException(str(error)) from None


def ask(
    service: str, url: str, *, key_name: str = "", patience: int = 1, **request: Any
) -> dict[str, Any]:
    """Send a request and return its JSON object. `patience` multiplies the timeout.

    It is never retried: a call was approved once, and may be paid for.
    """
    seconds = TIMEOUT_SECONDS * patience
    try:
        response = httpx.request(
            "POST" if "json" in request else "GET", url, timeout=seconds, **request
        )
    except httpx.TimeoutException:
        raise ToolException(f"{service} did not answer within {seconds:g} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ToolException(
            f"{service} has a certificate that is not trusted. Name its authority in SSL_CERT_FILE."
            if "CERTIFICATE_VERIFY_FAILED" in str(error)
            else f"{service} could not be reached. Check the network."
        ) from None
    if response.status_code in (401, 403) and key_name:
        raise ToolException(
            f"{service} did not accept the key. Check {key_name}, and what it may use."
        )
    if response.status_code == 429:
        raise ToolException(f"{service} reports too many requests or no credit. Try again later.")
    if not response.is_success:
        said = response.text.replace(key(service, key_name), "[key]") if key_name else response.text
        raise ToolException(f"{service} answered {response.status_code}: {one_line(said, 300)}")
    try:
        return dict(response.json())
    except (TypeError, ValueError):
        raise ToolException(
            f"{service} answered with something other than a JSON object."
        ) from None
