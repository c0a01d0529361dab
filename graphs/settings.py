"""The deployment's settings, from the server's environment."""

import os

from pydantic import SecretStr

from signoff.settings import ServerSettings


class GraphSettings(ServerSettings):
    smtp_url: SecretStr | None = None
    mail_from: str | None = None
    database_url: SecretStr | None = None
    image_model: str = "gpt-image-2.6-flare"


def variable(name: str) -> str:
    """A setting whose name is built at run time. Like the others, it may be in any letter case."""
    return next((v.strip() for k, v in os.environ.items() if k.upper() == name and v.strip()), "")
