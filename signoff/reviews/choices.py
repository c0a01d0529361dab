"""All that one person decides about a review, and its form as JSON."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self, assert_never

from pydantic import PlainValidator

from signoff.errors import Invalid
from signoff.reviews import langchain_format
from signoff.reviews.decisions import Approve, Decision, Edit, Reject, Respond
from signoff.reviews.json_values import Json, digest
from signoff.translatable import words

_ONLY_REJECTIONS = words("To stop the task, reject each of the review's actions.")


@dataclass(frozen=True)
class Choice:
    decisions: tuple[Decision, ...]
    """One for each action, or else edits of the state alone."""
    state: Json = field(default_factory=dict)
    """A state edit, which is saved before the decisions are delivered."""

    def __post_init__(self) -> None:
        if not all(isinstance(decision, Decision) for decision in self.decisions):
            raise Invalid(
                "Give each decision on its own, as Approve(), Edit(…), Reject(…) or Respond(…)."
            )
        if self.stops and not self.rejects:
            raise Invalid(_ONLY_REJECTIONS)

    @property
    def stops(self) -> bool:
        return any(isinstance(each, Reject) and each.stop for each in self.decisions)

    def stopping(self) -> Self:
        """Return the same rejections, made to end the task as well."""
        if not self.rejects:
            raise Invalid(_ONLY_REJECTIONS)
        rejections = (each for each in self.decisions if isinstance(each, Reject))
        return replace(self, decisions=tuple(replace(each, stop=True) for each in rejections))

    @property
    def state_alone(self) -> bool:
        return {isinstance(each, Edit) and each.of_state for each in self.decisions} == {True}

    @property
    def edits_state(self) -> bool:
        return self.state_alone or bool(self.state)

    @property
    def rejects(self) -> bool:
        return {each.type for each in self.decisions} == {"reject"}

    @property
    def proposes(self) -> bool:
        """Whether it holds anything that the agent did not propose."""
        return bool(self.state) or any(isinstance(d, Edit | Respond) for d in self.decisions)

    def to_save(self) -> Self:
        """Return this choice if it can be saved while the thread goes on waiting, or raise."""
        if not self.state_alone:
            raise Invalid(words("Only the state or a tool's result can be saved without going on."))
        return self

    def marks(self, count: int) -> tuple[str, ...]:
        """For each of a review's actions, a hash of exactly what is to happen to it."""
        if self.state_alone:
            return (digest(self.dump()),) * count
        return tuple(digest([_dump(decision), self.state]) for decision in self.decisions)

    def dump(self) -> Json:
        return {"decisions": list(map(_dump, self.decisions)), "state": self.state}

    @classmethod
    def load(cls, wire: Json) -> Self:
        match wire.get("decisions"), wire.get("state") or {}:
            case list(decisions), dict(state):
                return cls(tuple(_load(each, n) for n, each in enumerate(decisions, 1)), state)
        raise Invalid('Give "decisions" as a list, and any "state" as an object.')


def _dump(decision: Decision) -> Json:
    """Write a decision in LangChain's format, extended with more forms of an edit, and `stop`."""
    match decision:
        case Approve():
            return {"type": "approve"}
        case Edit(of_state=True):
            parts = {"state": decision.values, "result": decision.text, "call": decision.call_id}
            return {"type": "edit"} | {k: v for k, v in parts.items() if v not in (None, {})}
        case Edit(tool=None):
            return {"type": "edit", "args": decision.args}
        case Edit():
            return {"type": "edit", "edited_action": {"name": decision.tool, "args": decision.args}}
        case Reject():
            stop = {"stop": True} if decision.stop else {}
            return {"type": "reject", "message": decision.reason or "", **stop}
        case Respond():
            return {"type": "respond", "message": decision.value}
        case _:
            assert_never(decision)


def _load(wire: Any, number: int) -> Decision:
    match wire:
        case {"type": "edit", "args": dict(args), **rest} if not rest:
            return Edit(args)
        case {"type": "edit", "state": dict(values), **rest} if not rest:
            return Edit.state(values)
        case {"type": "edit", "result": str(text), **rest} if rest.keys() <= {"call"}:
            return Edit.result(text, wire.get("call"))
        case {"type": "reject", "stop": bool(stop), **rest} if rest.keys() <= {"message"}:
            return Reject(str(rest.get("message", "")), stop=stop)
    return langchain_format.read_one(wire, number)


def _load_stored(stored: Json) -> Choice:
    choice, causes = Choice.load(stored), iter(stored.get("causes", ()))

    def with_cause(rejection: Reject) -> Reject:
        return replace(rejection, cause=next(causes, rejection.cause))

    decisions = (with_cause(d) if isinstance(d, Reject) else d for d in choice.decisions)
    return Choice(tuple(decisions), choice.state)


StoredChoice = Annotated[Choice, PlainValidator(_load_stored)]
