"""What an identity provider said of a person. A thread keeps it for its requesters and voters."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from signoff.text import folded

PROFILES = "signoff_profiles"


@dataclass(frozen=True)
class Profile:
    name: str
    """The name that goes on the record, and the only one of these fields that grants anything."""
    _: KW_ONLY
    id: str = ""
    """The provider's id, which never changes. Empty for those whom no provider signed in."""
    label: str = ""
    """A readable name, where `name` is only an id."""
    aliases: tuple[str, ...] = ()
    """Other names, such as an address. The person may have chosen them, so they only forbid."""

    @property
    def shown(self) -> str:
        return self.label or self.name

    def may_be(self, other: "Profile") -> bool:
        """Whether the two must count as one person."""
        if self.id and other.id:
            return self.id == other.id or folded(self.name) == folded(other.name)
        return self.goes_by(other.name) or other.goes_by(self.name)

    def goes_by(self, name: str) -> bool:
        return bool(name) and folded(name) in map(folded, (self.name, *self.aliases))


_STORED = TypeAdapter(tuple[Profile, ...])


def find(known: Iterable[Profile], name: str) -> Profile:
    return next((each for each in known if folded(each.name) == folded(name)), Profile(name))


def including(known: tuple[Profile, ...], person: Profile) -> tuple[Profile, ...]:
    """Add a provider's profile. The first of a name stays: votes may have been counted by it."""
    return (*known, person) if person.id and not find(known, person.name).id else known


def dump(known: tuple[Profile, ...]) -> Any:
    return _STORED.dump_python(known, mode="json")


def load(metadata: Mapping[str, Any]) -> tuple[Profile, ...]:
    try:
        return _STORED.validate_python(metadata.get(PROFILES, ()))
    except ValidationError:  # without a guard, any client may have written it
        return ()
