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
    """An id that differs for each token, so that replacing a stolen token voids its votes."""
    tenant: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Their attributes, limited to those that a rule names."""
    expires: datetime | None = None
    """When their token expires."""
    slack: str = ""
    """Their Slack member id."""

    def has(self, *roles: str) -> bool:
        """Whether they have any one of the roles. An admin has every role but debugger."""
        return any(r in self.roles or (ADMIN in self.roles and r != DEBUGGER) for r in roles)

    def among(self, names: Iterable[str]) -> bool:
        """Whether their name is one of these, ignoring letter case and full-width forms."""
        return bool(self.name) and folded(self.name) in map(folded, names)
