"""Calling an outside API, and saying in words why that failed."""

from typing import Any

import httpx
from langchain.tools import ToolException

from graphs.settings import variable
from signoff.text import one_line

TIMEOUT_SECONDS = 15.0


def key(service: str, name: str) -> str:
    value = variable(name)
    if not value:
        raise ToolException(f"{service} is not configured: set {name} in .env and restart.")
    if not (value.isascii() and value.isprintable()):
        raise ToolException(f"{name} holds a character that no key has. Paste it again.")
    return value


def address(name: str, usual: str, path: str) -> str:
    return (variable(name) or usual).rstrip("/") + path


def ask(
    service: str, url: str, *, key_name: str = "", patience: int = 1, **request: Any
) -> dict[str, Any]:
    """One attempt only: a call was approved once, and may be paid for."""
    seconds = TIMEOUT_SECONDS * patience
    try:
        response = httpx.request(
            "POST" if "json" in request else "GET", url, timeout=seconds, **request
        )
    except httpx.TimeoutException:
        raise ToolException(f"{service} did not answer within {seconds:g} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL):
        raise ToolException(f"{service} could not be reached. Check the network.") from None
    if response.status_code in (401, 403) and key_name:
        raise ToolException(f"{service} did not accept the key. Check {key_name}.")
    if response.status_code == 429:
        raise ToolException(f"{service} reports too many requests. Try again later.")
    if not response.is_success:
        said = response.text.replace(variable(key_name), "[key]") if key_name else response.text
        raise ToolException(f"{service} answered {response.status_code}: {one_line(said, 300)}")
    try:
        return dict(response.json())
    except (TypeError, ValueError):
        raise ToolException(
            f"{service} answered with something other than a JSON object."
        ) from None
