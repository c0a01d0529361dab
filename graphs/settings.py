"""The deployment's settings, from the server's environment."""

import os

from pydantic import Field, SecretStr

from signoff.settings import Settings


class GraphSettings(Settings):
    smtp_url: SecretStr | None = None
    mail_from: str | None = None
    database_url: SecretStr | None = None
    image_model: str = "gpt-image-2.6-flare"
    server_variant: str = Field(default="", validation_alias="LANGSMITH_LANGGRAPH_API_VARIANT")

    @property
    def local(self) -> bool:
        """Whether this is `langgraph dev`, where the demo model and sample data may stand in."""
        return self.server_variant == "local_dev"


def variable(name: str) -> str:
    """A setting whose name is built at run time. Like the others, it may be in any letter case."""
    return next((v.strip() for k, v in os.environ.items() if k.upper() == name and v.strip()), "")
