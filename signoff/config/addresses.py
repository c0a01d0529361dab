"""A rule's `notify`: Apprise addresses. They are secrets, so no message ever quotes one."""

import logging
import os
import re
from typing import TYPE_CHECKING

from signoff.errors import Invalid
from signoff.text import one_line

if TYPE_CHECKING:
    from apprise import Apprise

_VARIABLE = re.compile(r"\$\{\s*(\w+)\s*\}", re.ASCII)


def label(address: str) -> str:
    """Enough to tell which is meant."""
    scheme = re.match(r"[A-Za-z0-9]{1,20}://", address)
    return (
        one_line(" ".join(filter(None, [scheme and scheme[0], *_names(address)])), 80)
        or "an address"
    )


def unset(address: str) -> list[str]:
    return [name for name in _VARIABLE.findall(address) if not os.environ.get(name, "").strip()]


def sender(address: str) -> "Apprise":
    import apprise  # slow, and most configurations have no address

    logging.getLogger("apprise").disabled = True  # it logs the addresses that it cannot use
    if missing := unset(address):
        raise Invalid(f"{missing[0]} is not set. Put it in .env or the environment, and restart.")
    url = _VARIABLE.sub(lambda found: os.environ[found[1]].strip(), address)
    service = None if "${" in url else apprise.Apprise.instantiate(url)
    if not service:
        raise Invalid(
            f"Apprise cannot use {label(address)}. Write one such as slack://…, mailtos://… or "
            'json://host/path, or "${NAME}" for one in the environment.'
        )
    return apprise.Apprise(service)


def _names(address: str) -> list[str]:
    return [f"${{{name}}}" for name in _VARIABLE.findall(address)]
