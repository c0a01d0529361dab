"""Apprise addresses, and the variables in any address. No message quotes one: they are secrets."""

import logging
import os
import re
from typing import TYPE_CHECKING, Any

from signoff.errors import Invalid
from signoff.pasted import LOOPBACK
from signoff.text import one_line

if TYPE_CHECKING:
    from apprise import Apprise

_VARIABLE = re.compile(r"\$\{\s*(\w+)\s*\}", re.ASCII)


def label(address: str) -> str:
    """Name an address in a message by its scheme and variables alone."""
    scheme = re.match(r"[A-Za-z0-9]{1,20}://", address)
    return (
        one_line(" ".join(filter(None, [scheme and scheme[0], *_variable_references(address)])), 80)
        or "an address"
    )


def unset_variables(address: str) -> list[str]:
    """Return the address's `${NAME}` variables that are unset or blank."""
    return [name for name in _VARIABLE.findall(address) if not os.environ.get(name, "").strip()]


def expand_variables(address: str) -> str:
    """Replace each `${NAME}` from the environment. Raises `Invalid` if one is not set."""
    if missing := unset_variables(address):
        raise Invalid(f"{missing[0]} is not set. Put it in .env or the environment, and restart.")
    return _VARIABLE.sub(lambda found: os.environ[found[1]].strip(), address)


def sender(address: str) -> "Apprise":
    """Build the Apprise object that sends to this address, or raise `Invalid`."""
    import apprise  # slow, and most configurations have no address

    logging.getLogger("apprise").disabled = True  # it logs the addresses that it cannot use
    url = expand_variables(address)
    # A redirect would turn the POST into a GET, and a sign-in page would then count as delivery.
    asset = apprise.AppriseAsset(http_redirects=False)
    service = None if "${" in url else apprise.Apprise.instantiate(url, asset)
    if not service:
        raise Invalid(
            f"Apprise cannot use {label(address)}. Write one such as slack://…, mailtos://… or "
            'json://host/path, or "${NAME}" for one in the environment.'
        )
    _protect_password(service, address)
    return apprise.Apprise(service)


def _protect_password(service: Any, address: str) -> None:
    """Require TLS for a password that leaves this machine. Mail can turn it on at the same port."""
    if not service.password:
        return
    if service.protocol == "mailto":
        if service.secure_mode == "insecure" and service.smtp_host not in LOOPBACK:
            service.secure_mode = "starttls"
        return
    # A service with only one scheme has no choice: those on the web always use TLS.
    in_clear = service.protocol and service.secure_protocol and not service.secure
    if in_clear and service.host.strip("[]") not in LOOPBACK:
        raise Invalid(
            f"{label(address)} would send its password in clear. Use the scheme with TLS, "
            "such as jsons:// for json://."
        )


def _variable_references(address: str) -> list[str]:
    return [f"${{{name}}}" for name in _VARIABLE.findall(address)]
