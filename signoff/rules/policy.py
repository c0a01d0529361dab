"""What a guard enforces. Clients are given a copy, to say beforehand what it will allow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from signoff.reviews import Action, Edit, Review, ballots
from signoff.reviews.ballots import Vote
from signoff.reviews.decisions import identical
from signoff.reviews.profiles import Profile
from signoff.reviews.review import Json
from signoff.rules.conditions import keys_in, uses
from signoff.rules.people import DEBUGGER, Person
from signoff.rules.rule import UNKNOWN_NODE, Match, Rule, Subject, matches, strictest
from signoff.rules.standing import Need, Standing, answers_own_question

FORMAT = 1


@dataclass(frozen=True)
class Policy:
    team: bool = False
    """In open mode there are no people, and whoever gets in may decide."""
    rules: tuple[Rule, ...] = ()
    people: tuple[Person, ...] = ()
    oidc: bool = False
    you: Person = field(default_factory=lambda: Person(""))
    own_auth: bool = False
    """Whether the deployment's own `auth` signs people in. Its handlers then say who owns what."""
    tenant: str = ""
    """The attribute by which people are kept apart, if they are."""

    @property
    def free(self) -> bool:
        """Whether you may use a developer's tools, which can get round any gate."""
        return not self.team or self.you.has(DEBUGGER)

    @property
    def stands_aside(self) -> bool:
        """A deployment with its own auth, and no rules yet, is as if there were no gate."""
        return self.own_auth and not self.team

    def may_go_on(self, requesters: Sequence[str]) -> bool:
        """Whether you may give a thread a task. One from before there were users is nobody's."""
        anyone = self.own_auth or bool(self.you.roles)
        return self.free or (self.you.among(requesters) if requesters else anyone)

    def within(self, tenant: str, person: Person | None = None) -> bool:
        """Whether you, or that person, belong to the tenant."""
        return not self.tenant or (person or self.you).tenant == tenant

    @property
    def has_unlisted_people(self) -> bool:
        return self.oidc or self.own_auth

    @property
    def attribute_names(self) -> set[str]:
        """Those that are of use. No other is kept of anyone."""
        return attribute_names(self.rules, self.tenant)

    @property
    def reads_runs(self) -> bool:
        """Whether a rule asks about the run that paused."""
        conditions = {rule.when for rule in self.rules}
        return any(uses(each, name) for each in conditions for name in ("context", "metadata"))

    def person(self, name: str) -> Person:
        """Someone who is not listed has no role."""
        return next((each for each in self.people if each.among([name])), Person(name))

    def standing(self, review: Review) -> Standing:
        """What the review, as it is shown, still needs."""
        ballot = ballots.of(review)
        choice, needs = ballot.choice, []
        marks = choice.marks(ballot.original.count)
        for position, mark in enumerate(marks):
            if position in ballot.rejected:
                continue
            votes = [vote for vote in ballot.votes if vote.marks[position:][:1] == (mark,)]
            voters = [self._voter(vote, review.profile(vote.by)) for vote in votes]
            answered = any(answers_own_question(v, review, choice, position) for v in voters)
            for match in strictest(self._governing(review, position)):
                rule = match.rule
                if rule.deny:
                    what = _name(ballot.original, position)
                    needs.append(Need(position, what, rule, (), 1, (), match.error))
                    continue
                approved = [v for v in voters if answered or self.may(v, rule, review)]
                by_hand = choice.proposes or not _can_stand(ballot.original, position)
                least = 1 if answered else max(rule.approvals, by_hand)
                can = [
                    p
                    for p in self.people
                    if self.within(review.tenant, p) and self.may(p, rule, review)
                    if not any(map(p.may_be, approved))
                ]
                needs.append(
                    Need(
                        position,
                        what=_name(ballot.original, position),
                        rule=rule,
                        voters=tuple(approved),
                        missing=max(0, least - len(approved)),
                        can=tuple(person.name for person in can),
                        error="" if answered else match.error,
                    )
                )
        return Standing(review, tuple(needs))

    def may(self, person: Person, rule: Rule, review: Review) -> bool:
        """Whether this person's approval counts under the rule."""
        asked = any(person.may_be(review.profile(name)) for name in review.requesters)
        own = asked and not rule.self_approval
        return not self.team or (person.has(*rule.roles) and not own)

    def vouches_for(self, vote: Vote) -> bool:
        """Whether its voter can still sign in as they did."""
        if not self.team or vote.roles is not None:
            return self.has_unlisted_people or not self.team
        return any(each.among([vote.by]) and each.key == vote.key for each in self.people)

    def _voter(self, vote: Vote, profile: Profile) -> Person:
        if vote.roles is None:
            now = self.person(vote.by)
            roles = now.roles if now.key == vote.key else ()
        else:
            roles = vote.roles if self.has_unlisted_people else ()
        return Person(vote.by, roles, id=profile.id, label=profile.label, aliases=profile.aliases)

    def subject(self, review: Review) -> Subject:
        """With no action and no node yet."""
        attributes = review.attributes | ({self.tenant: review.tenant} if self.tenant else {})
        facts: Json = {"context": review.context or {}, "metadata": review.metadata or {}}
        facts |= {"attributes": attributes, "agent": review.agent}
        return Subject(review.graph, None, "", "".join(review.requesters[:1]), facts)

    def _governing(self, review: Review, position: int) -> Iterator[Match]:
        ballot = ballots.of(review)
        original, choice = ballot.original, ballot.choice
        raised: list[Action | None] = [*(original.actions[position:][:1] or original.retried)]
        edited: list[Action] = []
        if choice.state_alone:
            edited = [a for a in review.actions if position == 0 and _is_new(a, original)]
        elif isinstance(choice.decisions[position], Edit):
            edited = [review.actions[position]]
        asked = self.subject(review)
        nodes = [*original.next, *filter(None, [original.node])] or [UNKNOWN_NODE]
        for node in [""] if review.kind == "actions" else nodes:
            for action in raised or [None]:
                yield from matches(self.rules, replace(asked, action=action, node=node))
            for action in edited:
                yield from matches(
                    self.rules, replace(asked, action=action, node=node, edited=True)
                )

    def dump(self) -> Json:
        """Without the addresses for notifications, which are secrets."""
        known = (each for each in self.people if each.roles and self.within(each.tenant))
        people = tuple(replace(each, attributes={}) for each in known)
        return {"format": FORMAT, **_WIRE.dump_python(replace(self, people=people))}

    @staticmethod
    def load(wire: Json) -> "Policy":
        """Keys that only a newer guard knows are left out."""
        return _WIRE.validate_python(wire)


_WIRE = TypeAdapter(Policy)


def attribute_names(rules: Sequence[Rule], tenant: str) -> set[str]:
    return {name for rule in rules for name in keys_in(rule.when, "attributes")} | {tenant} - {""}


def _name(review: Review, position: int) -> str:
    return review.actions[position].name if review.actions else review.title


def _can_stand(review: Review, position: int) -> bool:
    """Whether a rule can approve it. A failed step may have run in part, so it needs a person."""
    about = review.actions[position] if review.actions else review
    return "approve" in about.allowed and not review.error


def _is_new(action: Action, review: Review) -> bool:
    return not any(
        each.name == action.name and identical(each.args, action.args) for each in review.actions
    )
