"""What a guard enforces. Clients are given a copy, to say beforehand what it will allow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from signoff.reviews import Action, Edit, Review, ballots, serialization
from signoff.reviews.decisions import identical
from signoff.reviews.json_values import Json
from signoff.reviews.shapes.breakpoint import runs_tools
from signoff.rules.chats import Slack
from signoff.rules.conditions import keys_in, uses
from signoff.rules.counting import needs_of
from signoff.rules.matching import UNKNOWN_NODE, Match, Subject, matches, strictest
from signoff.rules.roster import Roster, hidden_name
from signoff.rules.rule import Rule
from signoff.rules.standing import Need, Standing
from signoff.rules.webhooks import Webhook

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Policy(Roster):
    rules: tuple[Rule, ...] = ()
    retention: float | None = None
    """For how many seconds content is kept."""
    webhooks: tuple[Webhook, ...] = field(default=(), repr=False)
    slack: Slack | None = field(default=None, repr=False)

    @property
    def attribute_names(self) -> set[str]:
        """The attributes that the rules or the tenant use. No other is kept of anyone."""
        return attribute_names(self.rules, self.tenant)

    @property
    def reads_runs(self) -> bool:
        """Whether a rule asks about the run that paused."""
        expressions = {each for rule in self.rules for each in rule.expressions}
        return any(uses(each, name) for each in expressions for name in ("context", "metadata"))

    @property
    def names_people(self) -> bool:
        return any(each.people for rule in self.rules for each in rule.tables.values())

    @property
    def allows_grants(self) -> bool:
        return any(rule.grant for rule in self.rules)

    @property
    def refuses_messages(self) -> bool:
        return any(rule.on_message == "refuse" for rule in self.rules)

    def standing(self, review: Review) -> Standing:
        """What the review, as it is shown, still needs."""
        ballot, needs = ballots.ballot_of(review), list[Need]()
        for position, mark in enumerate(ballot.choice.marks(ballot.original.count)):
            if position not in ballot.rejected:
                votes = [vote for vote in ballot.votes if vote.marks[position:][:1] == (mark,)]
                for match in strictest(self._governing(review, position)):
                    needs += needs_of(self, review, position, match, votes)
        return Standing(review, tuple(needs))

    def shown(self, review: Review) -> Json:
        """The review with what it `needs`, as the API and the commands give it."""
        return {**serialization.public(review), "needs": self.standing(review).needs}

    def subject(self, review: Review) -> Subject:
        """Build what rules are matched against for a review, with no action and no node yet."""
        attributes = review.attributes | ({self.tenant: review.tenant} if self.tenant else {})
        facts: Json = {"context": review.context or {}, "metadata": review.metadata or {}}
        facts |= {"attributes": attributes, "agent": review.agent}
        return Subject(review.graph, None, "", "".join(review.requesters[:1]), facts)

    def _governing(self, review: Review, position: int) -> Iterator[Match]:
        ballot = ballots.ballot_of(review)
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
                found = list(matches(self.rules, replace(asked, action=action, node=node)))
                yield from found
                if original.kind == "breakpoint" and original.actions and not runs_tools(node):
                    yield from self._governing_step(replace(asked, node=node), found[-1])
            for action in edited:
                yield from matches(
                    self.rules, replace(asked, action=action, node=node, edited=True)
                )

    def _governing_step(self, step: Subject, of_call: Match) -> Iterator[Match]:
        """Find the rules for a node that stands before a call. The call's rule cannot waive it."""
        if not of_call.rule.node:
            own = matches(self.rules, step)
            yield from (each for each in own if each.rule.node or not of_call.approvals)

    def dump(self) -> Json:
        """Serialise the policy for clients.

        Addresses, which are secrets, and the names of users with no role are left out.
        """
        by_name = self.names_people
        people = tuple(
            replace(
                each,
                name=each.name if each.roles else hidden_name(each.name),
                attributes={},
                slack="",
            )
            for each in self.people
            if (each.roles or by_name) and self.within(each.tenant)
        )
        return {
            "format": FORMAT,
            **_WIRE.dump_python(replace(self, people=people, webhooks=(), slack=None)),
        }

    @staticmethod
    def load(wire: Json) -> "Policy":
        """Rebuild a policy from `dump`. Keys that only a newer guard knows are left out."""
        return _WIRE.validate_python(wire)


_WIRE = TypeAdapter(Policy)


def attribute_names(rules: Sequence[Rule], tenant: str) -> set[str]:
    expressions = (each for rule in rules for each in rule.expressions)
    return {name for each in expressions for name in keys_in(each, "attributes")} | {tenant} - {""}


def _is_new(action: Action, review: Review) -> bool:
    return not any(
        each.name == action.name and identical(each.args, action.args) for each in review.actions
    )
