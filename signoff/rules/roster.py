"""The people of a server, and which of them is calling."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from signoff.reviews import Review
from signoff.reviews.json_values import digest
from signoff.reviews.profiles import Profile
from signoff.reviews.review import Vote
from signoff.rules.people import DEBUGGER, Person
from signoff.rules.standing import Need
from signoff.text import folded


@dataclass(frozen=True, kw_only=True)
class Roster:
    team: bool = False
    """Whether there are users. If not, this is open mode, and whoever gets in may decide."""
    people: tuple[Person, ...] = ()
    oidc: bool = False
    you: Person = field(default_factory=lambda: Person(""))
    own_auth: bool = False
    """Whether the deployment's own `auth` signs people in. Its handlers then say who owns what."""
    tenant: str = ""
    """The attribute by which people are kept apart, if they are."""

    @property
    def bypasses_rules(self) -> bool:
        """Whether you may use a developer's tools, which can get round any gate."""
        return not self.team or self.you.has(DEBUGGER)

    @property
    def stands_aside(self) -> bool:
        """Whether to act as if there were no gate: the deployment has its own auth and no rules."""
        return self.own_auth and not self.team

    @property
    def has_unlisted_people(self) -> bool:
        return self.oidc or self.own_auth

    def may_go_on(self, requesters: Sequence[str]) -> bool:
        """Whether you may give a thread a task. One from before there were users is nobody's."""
        anyone = self.own_auth or bool(self.you.roles)
        return self.bypasses_rules or (self.you.among(requesters) if requesters else anyone)

    def within(self, tenant: str, person: Person | None = None) -> bool:
        """Whether you, or that person, belong to the tenant."""
        return not self.tenant or (person or self.you).tenant == tenant

    def person(self, name: str) -> Person:
        """Look up a user by name. Someone who is not listed has no role, and no `key`."""
        sought, hidden = folded(name), hidden_name(name)
        for each in self.people if name else ():
            if each.name == hidden:
                return replace(each, name=name)
            if folded(each.name) == sought:
                return each
        return Person(name)

    def named(self, name: str, tenant: str) -> Person | None:
        """Look up a name in a rule, for that tenant. None if nobody could sign in as them."""
        if (person := self.person(name)).key and (person.tenant or not self.has_unlisted_people):
            return person
        return replace(person, tenant=tenant) if self.has_unlisted_people else None

    def may(self, person: Person, need: Need, review: Review) -> bool:
        """Whether this person's approval counts in that stage."""
        if not self.team:
            return True
        return need.deciders.include(person) and not any(map(person.may_be, need.bars(review)))

    def voter(self, vote: Vote, profile: Profile) -> Person | None:
        """Return a voter with their present roles. None if they cannot sign in as they did."""
        if vote.roles is None:
            now = self.person(vote.by)
            roles, vouched = now.roles, bool(now.key) and now.key == vote.key
        else:
            roles, vouched = vote.roles, self.has_unlisted_people
        if self.team and not vouched:
            return None
        return Person(vote.by, roles, id=profile.id, label=profile.label, aliases=profile.aliases)


def hidden_name(name: str) -> str:
    """Hash the name of a user with no role, so that a client can look one up but not list them."""
    return digest(folded(name))[:24]
