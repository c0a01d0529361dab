"""Reading a webhook's address and secrets. No message quotes either."""

import base64
from urllib.parse import urlsplit

from signoff import pasted
from signoff.config import addresses
from signoff.errors import Invalid
from signoff.rules.webhooks import Webhook
from signoff.text import bare

_KEY_BYTES = range(24, 65)


def url_of(hook: Webhook) -> str:
    url = bare(addresses.expand_variables(hook.url))
    if "://" not in url:
        raise Invalid("url must begin with https:// or http://.")
    pasted.address(url, "url")
    return url


def host_of(hook: Webhook) -> str:
    """Return the webhook's host, to name it in messages. The path may be a secret."""
    try:
        return urlsplit(url_of(hook)).netloc
    except Invalid:
        return addresses.label(hook.url)


def signing_keys(hook: Webhook) -> list[bytes]:
    return [_decode_secret(addresses.expand_variables(each)) for each in hook.secret]


def _decode_secret(secret: str) -> bytes:
    try:
        key = base64.b64decode(bare(secret).removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) not in _KEY_BYTES:
        raise Invalid(
            "secret must be whsec_ and 24 to 64 random bytes in base64. Make one with: "
            "echo whsec_$(openssl rand -base64 32)"
        )
    return key
