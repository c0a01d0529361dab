"""`signoff.toml`: users, the identity provider and rules."""

from signoff.config.loading import load
from signoff.config.oidc import Oidc
from signoff.config.parsing import Config, parse

__all__ = ["Config", "Oidc", "load", "parse"]
