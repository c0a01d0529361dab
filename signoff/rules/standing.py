"""Where a review stands under its rules."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from signoff.reviews import Respond, Review, ballots
from signoff.reviews.choices import Choice
from signoff.reviews.profiles import Profile
from signoff.rules.people import Person
from signoff.rules.rule import Rule
from signoff.wording import joined, plural, words

ASK_USER = "ask_user"
_NAMED = 8


@dataclass(frozen=True)
class Need:
    """One rule's demand on one of a review's actions."""

    position: int
    what: str
    rule: Rule
    voters: tuple[Profile, ...]
    """Those whose approval counts."""
    missing: int
    can: tuple[str, ...]
    """The listed users who still can. Those of an identity provider are not known."""
    error: str = ""

    @property
    def denied(self) -> bool:
        return bool(self.rule.deny) and not self.error

    @property
    def approved(self) -> tuple[str, ...]:
        return tuple(voter.name for voter in self.voters)

    @property
    def approved_by(self) -> str:
        return names(tuple(voter.shown for voter in self.voters))

    def counts(self, person: Profile) -> bool:
        """Whether this person has approved, under any name."""
        return any(map(person.may_be, self.voters))

    @property
    def words(self) -> str:
        facts = {"what": self.what, "rule": self.rule.label}
        if self.error:
            return words(
                "{what} can only be rejected until {rule} is corrected. "
                "Its condition failed: {error}.",
                error=self.error,
                **facts,
            )
        if self.denied:
            return words("{what} is denied by {rule}: {why}", why=self.rule.deny, **facts)
        so_far = words("Approved by {names}.", names=self.approved_by) if self.approved else ""
        if not self.missing:
            return joined([words("{what} needs no more approvals ({rule}).", **facts), so_far])
        count = (
            plural("{count} more approval", "{count} more approvals", self.missing)
            if self.approved
            else plural("{count} approval", "{count} approvals", self.missing)
        )
        facts |= {"approvals": count, "roles": self.rule.any_role}
        needs = words("{what} needs {approvals} from the role {roles} ({rule}).", **facts)
        can = words("Who can: {names}.", names=names(self.can)) if self.can else ""
        return joined([needs, so_far, can])


@dataclass(frozen=True)
class Standing:
    review: Review
    needs: tuple[Need, ...]

    @property
    def met(self) -> bool:
        return not any(need.missing or need.error for need in self.needs)

    @property
    def denials(self) -> dict[int, Rule]:
        """For each action's position, the first rule that denies it."""
        return {need.position: need.rule for need in self.needs[::-1] if need.denied}

    @property
    def words(self) -> str:
        return joined(need.words for need in self.needs if need.missing or need.error)

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple({need.rule.summary: None for need in self.needs})

    @property
    def approvers(self) -> tuple[str, ...]:
        return tuple({name: None for need in self.needs for name in need.approved if name})

    @property
    def deciders(self) -> dict[int, tuple[str, ...]]:
        """For each action's position, those whose approval or rejection counts."""
        deciders = {n: (by,) for n, (by, _) in ballots.of(self.review).rejected.items()}
        approvals: dict[int, tuple[str, ...]] = {}
        for need in self.needs:
            every = (*approvals.get(need.position, ()), *need.approved)
            approvals[need.position] = tuple(dict.fromkeys(filter(None, every)))
        return approvals | deciders

    @property
    def deadline(self) -> datetime | None:
        times = [need.rule.expires for need in self.needs if need.rule.expires]
        return self.review.since + timedelta(seconds=min(times)) if times else None

    def expired(self, now: datetime) -> bool:
        return bool(self.deadline and self.deadline <= now)


def is_own_question(person: Person, review: Review, position: int) -> bool:
    """Only this tool: any other question may be a gate, and its answer an approval."""
    asked = [action.name for action in ballots.of(review).original.actions[position:][:1]]
    return asked == [ASK_USER] and person.among(review.requesters)


def answers_own_question(person: Person, review: Review, choice: Choice, position: int) -> bool:
    answers = not choice.edits_state and isinstance(choice.decisions[position], Respond)
    return answers and is_own_question(person, review, position)


def names(people: tuple[str, ...]) -> str:
    return ", ".join(people[:_NAMED]) + ", …" * (len(people) > _NAMED)
