"""Where a review stands under its rules."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from signoff.reviews import Respond, Review, ballots
from signoff.reviews.choices import Choice
from signoff.reviews.grants import Grant
from signoff.reviews.profiles import Profile
from signoff.rules.people import Person
from signoff.rules.rule import Rule
from signoff.rules.stages import Deciders, Stage, format_names
from signoff.translatable import joined, plural, words

ASK_USER = "ask_user"


@dataclass(frozen=True)
class Need:
    """What one stage of one rule demands of one of a review's actions."""

    position: int
    what: str
    rule: Rule
    stage: Stage
    voters: tuple[Profile, ...] = ()
    """The people whose approval counts."""
    missing: int = 1
    can: tuple[str, ...] = ()
    """The named people and listed users who can still approve. A provider's others are unknown."""
    error: str = ""
    step: tuple[int, int] = (1, 1)
    """Which it is of the stages that apply, and how many do."""
    since: datetime | None = None
    """When its turn came. None while an earlier stage waits."""
    escalated: datetime | None = None
    stuck: bool = False
    """Whether too few people could approve it, as things are."""
    grants: tuple[Grant, ...] = ()
    """The grants by which some of `voters` count."""
    earlier: tuple[Profile, ...] = field(default=(), repr=False)
    """The voters of the stages before."""

    @property
    def key(self) -> str:
        return f"{self.position} {self.rule.mark} {self.stage.number}"

    @property
    def denied(self) -> bool:
        return bool(self.rule.deny) and not self.error

    @property
    def waits(self) -> bool:
        """Whether it is this stage's turn."""
        return bool(self.missing and self.since)

    @property
    def deciders(self) -> Deciders:
        """Who may decide: the stage's deciders, and any whom an escalation has added."""
        stage, added = self.stage, self.stage.escalation
        if not (self.escalated and added):
            return stage
        return Deciders(
            tuple(dict.fromkeys(stage.roles + added.roles)),
            tuple(dict.fromkeys(stage.people + added.people)),
            stage.requester_confirms or added.requester_confirms,
            notify=stage.notify + added.notify,
        )

    @property
    def escalates_at(self) -> datetime | None:
        if not (self.since and self.missing and self.stage.escalation) or self.escalated:
            return None
        return None if self.error else self.since + timedelta(seconds=self.stage.escalates_after)

    @property
    def approved(self) -> tuple[str, ...]:
        return tuple(voter.name for voter in self.voters)

    @property
    def approved_by(self) -> str:
        return format_names(tuple(voter.shown for voter in self.voters))

    def counts(self, person: Profile) -> bool:
        """Whether this person has approved, under any name, in this stage or an earlier one."""
        return any(map(person.may_be, self.earlier + self.voters))

    def bars(self, review: Review) -> list[Profile]:
        """Those who may not approve, because they asked for it."""
        if self.rule.self_approval:
            return []
        return list(map(review.profile, review.requesters[self.deciders.requester_confirms :]))

    @property
    def label(self) -> str:
        number, count = self.step
        if count == 1:
            return self.rule.label
        stage = words("stage {number} of {count}", number=number, count=count)
        return joined([self.rule.label, stage, self.stage.name], ", ")

    @property
    def why_stuck(self) -> str:
        if not self.stuck:
            return ""
        said = [words("As things are, too few people could approve it.")]
        if self.stage.problem:
            said.append(words("Its people cannot be told: {error}.", error=self.stage.problem))
        if self.stage.problem:
            said.append(
                words("Attributes count as they were when it was asked: mend them, and ask again.")
            )
        if self.stage.escalation and not self.escalated:
            return joined([*said, words("It will be escalated.")])
        return joined([*said, words("An admin must change the users or the rule, or reject it.")])

    @property
    def words(self) -> str:
        facts = {"what": self.what, "rule": self.label}
        if self.error:
            return words(
                "{what} can only be rejected until {rule} is corrected. "
                "Its condition failed: {error}.",
                error=self.error,
                what=self.what,
                rule=self.rule.label,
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
        facts |= {"approvals": count, "who": self.deciders.words}
        if self.since:
            needs = words("{what} needs {approvals} from {who} ({rule}).", **facts)
        else:
            needs = words("Then it needs {approvals} from {who} ({rule}).", **facts)
        listed = self.can and self.since and self.can != self.deciders.people
        can = words("Who can: {names}.", names=format_names(self.can)) if listed else ""
        return joined([needs, so_far, can, self.why_stuck])


@dataclass(frozen=True)
class Standing:
    """A review, with what each stage of its rules still needs."""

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
        lacking = (need for need in self.needs if need.missing or need.error)
        return joined(dict.fromkeys(need.words for need in lacking))

    @property
    def waiting(self) -> list[Need]:
        """The stages whose turn it is."""
        return [need for need in self.needs if need.waits]

    @property
    def lacks_named_people(self) -> bool:
        """Whether a stage that goes by names alone is stuck, and so is in nobody's queue."""
        return any(need.stuck and not need.deciders.roles for need in self.needs)

    @property
    def refuses_messages(self) -> bool:
        return any(need.rule.on_message == "refuse" for need in self.needs)

    @property
    def grants(self) -> tuple[str, ...]:
        return tuple({grant.id: None for need in self.needs for grant in need.grants})

    @property
    def escalates_at(self) -> datetime | None:
        return min(filter(None, (need.escalates_at for need in self.needs)), default=None)

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple({need.rule.summary: None for need in self.needs})

    @property
    def approvers(self) -> tuple[str, ...]:
        return tuple({name: None for need in self.needs for name in need.approved if name})

    @property
    def deciders(self) -> dict[int, tuple[str, ...]]:
        """For each action's position, those whose approval or rejection counts."""
        deciders = {n: (by,) for n, (by, _) in ballots.ballot_of(self.review).rejected.items()}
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
    """Whether the action is an `ask_user` call, and this person is its requester.

    Only that tool counts: any other question may be a gate, and its answer an approval.
    """
    asked = [action.name for action in ballots.ballot_of(review).original.actions[position:][:1]]
    return asked == [ASK_USER] and person.among(review.requesters)


def answers_own_question(person: Person, review: Review, choice: Choice, position: int) -> bool:
    answers = not choice.edits_state and isinstance(choice.decisions[position], Respond)
    return answers and is_own_question(person, review, position)
