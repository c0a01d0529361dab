"""The identity providers under `[auth]` in Streamlit's `secrets.toml`."""

from dataclasses import dataclass, field
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError

from signoff.errors import Invalid

_SHARED_KEYS = ("redirect_uri", "expose_tokens")
_DEFAULT_CLIENT_KWARGS = {"scope": "openid email profile", "prompt": "select_account"}


@dataclass(frozen=True)
class Provider:
    client: Any = field(repr=False)
    """Authlib's OAuth client."""
    redirect_uri: str
    sends: str
    """The token that the server is shown: `access_token` or `id_token`."""


def names() -> list[str]:
    """List the providers' names. The empty name is that of `[auth]` itself."""
    return list(_sections())


def named(name: str) -> Provider:
    shared = {key: value for key, value in _auth().items() if key in _SHARED_KEYS}
    return from_settings(shared | _sections().get(name, {}))


def from_settings(given: dict[str, Any]) -> Provider:
    """Build a provider from its settings."""
    from authlib.integrations.starlette_client import OAuth  # most consoles never need it

    for key in ("client_id", "server_metadata_url", "redirect_uri"):
        if not given.get(key):
            raise Invalid(f"Add {key} under [auth] in .streamlit/secrets.toml.")
    client = OAuth().register(
        "provider",
        client_id=given["client_id"],
        client_secret=given.get("client_secret"),
        server_metadata_url=given["server_metadata_url"],
        authorize_params=given.get("authorize_params"),
        client_kwargs={
            **_DEFAULT_CLIENT_KWARGS,
            "code_challenge_method": "S256",
            **given.get("client_kwargs", {}),
        },
    )
    redirect_uri = given["redirect_uri"].replace("{port}", str(st.get_option("server.port")))
    sends = "access_token" if "access" in given.get("expose_tokens", ()) else "id_token"
    return Provider(client, redirect_uri, sends)


def _sections() -> dict[str, dict[str, Any]]:
    sections = {"": _auth(), **_auth()}.items()
    return {name: each for name, each in sections if isinstance(each, dict) and "client_id" in each}


def _auth() -> dict[str, Any]:
    try:
        return dict(st.secrets.to_dict().get("auth", {}))
    except StreamlitSecretNotFoundError:
        return {}
