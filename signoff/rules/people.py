"""People and their roles."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from signoff.reviews.profiles import Profile
from signoff.text import folded

REVIEWER, ADMIN, DEBUGGER, SERVICE = "reviewer", "admin", "debugger", "service"
WATCHER, MIDDLEWARE = "watcher", "middleware"
BUILT_IN = (REVIEWER, ADMIN, DEBUGGER, SERVICE, WATCHER, "auditor")


@dataclass(frozen=True)
class Person(Profile):
    roles: tuple[str, ...] = ()
    listed: bool = True
    """Whether the roles are from the configuration, and not from an identity provider."""
    key: str = ""
    """It differs for each token, so that the votes of one that was stolen go with it."""
    tenant: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Only those that a rule names."""
    expires: datetime | None = None
    """When their token does."""
    slack: str = ""
    """Their member id there."""

    def has(self, *roles: str) -> bool:
        """Any one of the roles."""
        return any(r in self.roles or (ADMIN in self.roles and r != DEBUGGER) for r in roles)

    def among(self, names: Iterable[str]) -> bool:
        """Letter case and full-width forms do not make a second person."""
        return bool(self.name) and folded(self.name) in map(folded, names)
