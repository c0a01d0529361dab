"""Hiding the secrets in a run's context from everyone but whoever gave them."""

import re
from typing import Any

MASK = "••••••"
_ENDINGS = ["key", "token", "secret", "secrets", "password", "passwd", "passphrase"]
_ENDINGS += ["credential", "credentials", "authorization", "cookie", "cookies"]
_SECRET = re.compile(f"({'|'.join(_ENDINGS)})$", re.IGNORECASE)
_AS_KEYS = [f'{ending}"'.encode() for ending in _ENDINGS]
_SETTINGS = {"context", "config", "configurable", "metadata"}
# What is reviewed is never hidden.
_CONTENT = {"values", "input", "command", "interrupts", "__interrupt__", "result", "extracted"}
_CONTENT |= {"args", "value", "writes"}


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def may_hold_secrets(text: bytes) -> bool:
    """Whether raw JSON may have a key that names a secret. Far quicker than parsing it."""
    lower = text.lower()
    return any(key in lower for key in _AS_KEYS)


def masked(value: Any, *, in_settings: bool = False) -> Any:
    """Return the value with the secrets in its settings replaced by `MASK`.

    `in_settings` is for a value that is itself a context, a configuration or metadata.
    """
    if isinstance(value, list):
        return [masked(each, in_settings=in_settings) for each in value]
    if not isinstance(value, dict):
        return value
    result = dict(value)
    for key, each in value.items():
        if in_settings and each and is_secret(key):
            result[key] = MASK
        elif in_settings or key not in _CONTENT:
            result[key] = masked(each, in_settings=in_settings or key in _SETTINGS)
    return result
