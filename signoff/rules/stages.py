"""A rule's stages: as the file gives them, and as they are for one action."""

from dataclasses import dataclass, field
from typing import Annotated

from signoff.rules import value_parsers
from signoff.rules.people import REVIEWER, Person
from signoff.rules.value_parsers import needs_people
from signoff.translatable import joined, words

_MAX_NAMES_SHOWN = 8


@dataclass(frozen=True)
class EscalationTable:
    after: value_parsers.Seconds
    roles: value_parsers.SomeRoles = ()
    people: value_parsers.People = ""
    notify: value_parsers.Addresses = field(default=(), repr=False)


@dataclass(frozen=True)
class StageTable:
    """The keys of a `[[rule.stage]]`. A rule that has none is its own only stage."""

    name: value_parsers.Text = ""
    when: value_parsers.Condition = ""
    roles: Annotated[value_parsers.SomeRoles, needs_people(unless=((REVIEWER,),))] = ()
    people: value_parsers.People = ""
    approvals: Annotated[value_parsers.Approvals, needs_people(unless=(0, 1))] = 1
    escalate: Annotated[EscalationTable | None, needs_people()] = None
    notify: value_parsers.Addresses = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not (self.roles or self.people):
            object.__setattr__(self, "roles", (REVIEWER,))


@dataclass(frozen=True)
class Deciders:
    roles: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    """Their names, in lower case."""
    requester_confirms: bool = False
    """Whether `people` names the requester as such, so that her own approval counts."""
    problem: str = ""
    """Why `people` could not be worked out."""
    notify: value_parsers.Addresses = field(default=(), repr=False)

    def include(self, person: Person) -> bool:
        return person.has(*self.roles) or person.among(self.people)

    @property
    def words(self) -> str:
        roles = self.roles and words("the role {roles}", roles=any_of(self.roles))
        return any_of([format_names(self.people), roles or ""]) or words("nobody")


@dataclass(frozen=True)
class Stage(Deciders):
    number: int = 0
    """Its place in its rule. 0 for a rule that has no stages."""
    name: str = ""
    approvals: int = 1
    escalation: Deciders | None = None
    escalates_after: float = 0.0


def any_of(parts: tuple[str, ...] | list[str]) -> str:
    return joined(parts, words(" or "))


def format_names(people: tuple[str, ...]) -> str:
    return ", ".join(people[:_MAX_NAMES_SHOWN]) + ", …" * (len(people) > _MAX_NAMES_SHOWN)
