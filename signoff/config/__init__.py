"""`signoff.toml`: users, the identity provider and rules."""

from signoff.config.reading import Config, Oidc, load, parse

__all__ = ["Config", "Oidc", "load", "parse"]
