"""A review, its actions and its id."""

import hashlib
import json
import re
import uuid
from collections.abc import Sized
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from signoff.errors import Invalid
from signoff.reviews.comments import Comment
from signoff.reviews.grants import Grant
from signoff.reviews.messages import Message
from signoff.reviews.preview import Preview
from signoff.reviews.profiles import Profile, find
from signoff.text import bare, one_line
from signoff.wording import plural, words

if TYPE_CHECKING:
    from signoff.reviews.ballots import Ballot

Json = dict[str, Any]
DecisionType = Literal["approve", "edit", "reject", "respond"]
Kind = Literal["actions", "breakpoint", "question"]

_ID = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.[0-9a-f]{16}")


@dataclass(frozen=True)
class Action:
    """A proposed tool call."""

    name: str
    args: Json
    allowed: tuple[DecisionType, ...]
    description: str = ""
    preview: Preview | None = None
    schema: Json | None = field(default=None, repr=False)
    """The JSON Schema of `args`, where the pause gives one."""
    about: str = ""
    """What the tool says of itself, where the pause gives that."""
    hints: Json = field(default_factory=dict)
    """An MCP tool's annotations, such as `destructive_hint`. Its server may claim anything."""

    @property
    def note(self) -> str:
        """What the description adds. The middleware's default only repeats the name and args."""
        note = self.description.partition(f"\n\nTool: {self.name}\nArgs: ")[0]
        note = note.removesuffix(self.preview.short if self.preview else "").strip()
        return "" if note == "Tool execution requires approval" else note

    @property
    def warnings(self) -> tuple[str, ...]:
        """The preview's, and the lines of the note that begin with `Warning:`."""
        noted = re.findall(r"^Warning: (.+)", self.note, re.MULTILINE)
        return (*noted, *(self.preview.warnings if self.preview else ()))


@dataclass(frozen=True)
class Review:
    """One thing that waits for a person."""

    id: str
    thread_id: str
    graph: str
    since: datetime
    kind: Kind
    actions: tuple[Action, ...]
    value: Any = None
    """What a question asks."""
    schema: Json | None = None
    """The JSON Schema of a question's answer, where it gives one."""
    error: str | None = None
    """Why the step failed, where this offers to try it again."""
    next: tuple[str, ...] = ()
    """The nodes before which a breakpoint waits, as `subgraph/node` inside a subgraph."""
    results: tuple[Message, ...] = ()
    """The tool results at a breakpoint that the model has yet to read."""
    shape: str = field(default="breakpoint", repr=False)
    interrupt_id: str = field(default="", repr=False)
    requesters: tuple[str, ...] = ()
    """Who asked for this, where a guard knows. A service follows the person for whom it acts."""
    ballot: "Ballot | None" = field(default=None, repr=False)
    """The votes so far. With an edit proposed, `actions` are as they would run."""
    node: str = field(default="", repr=False, compare=False)
    """The node that asks a question, or that failed. A listing does not give it."""
    retried: tuple[Action, ...] = field(default=(), repr=False)
    """The calls that a failed step may make again."""
    warnings: tuple[str, ...] = field(default=(), compare=False)
    """What to beware of, besides the warnings of its actions. A listing does not give them all."""
    only_rejection: bool = field(default=False, repr=False)
    """Whether it cannot be shown as it is, and so cannot be approved, edited or answered."""
    tenant: str = field(default="", repr=False)
    """Within which it was asked."""
    profiles: tuple[Profile, ...] = field(default=(), repr=False, compare=False)
    """Of the thread's requesters and voters who came through an identity provider."""
    agent: str = ""
    """The subagent that asks, where `Signoff()` knows."""
    agent_task: str = ""
    """What that subagent was told to do."""
    call_key: str = field(default="", repr=False)
    """By which `Signoff()` will look for the decision, if it raised the pause."""
    attributes: dict[str, str] = field(default_factory=dict, repr=False)
    """The requester's."""
    context: Json | None = field(default=None, repr=False, compare=False)
    metadata: Json | None = field(default=None, repr=False, compare=False)
    """These two are the task's, with secrets hidden. None where they have not been read."""
    request: str = field(default="", repr=False, compare=False)
    state_gist: str = field(default="", repr=False, compare=False)
    """These two are only the start, and only where they have been read."""
    grants: tuple[Grant, ...] = field(default=(), repr=False)
    """Those of its thread that may count for it."""
    comments: tuple[Comment, ...] = ()

    def profile(self, name: str) -> Profile:
        return find(self.profiles, name)

    @property
    def count(self) -> int:
        """How many decisions it takes."""
        return len(self.actions) or 1

    @property
    def allowed(self) -> tuple[DecisionType, ...]:
        """The decisions on a review that has no actions."""
        proposed = bool(self.ballot and self.ballot.proposal)
        if self.only_rejection:
            return ("reject",)
        if self.kind == "question":
            return ("approve", "respond", "reject") if proposed else ("respond", "reject")
        return (
            ("approve", "edit", "reject")
            if self.results and not proposed
            else ("approve", "reject")
        )

    @property
    def asks(self) -> tuple[Any, ...]:
        """What a decision is about, apart from which pause this is."""
        return self.kind, self.actions, self.value, self.next

    @property
    def title(self) -> str:
        read = [f"{result.call.name} result" for result in self.results if result.call]
        names = [action.name for action in self.actions] or read or self.next
        return ", ".join(names) or self.kind


def parse_uuid(typed: str, what: str) -> str:
    """A thread's or a checkpoint's id as pasted. A review's id names its thread too."""
    try:
        return str(uuid.UUID(bare(typed).partition(".")[0]))
    except ValueError:
        known = {
            "thread": words("thread"),
            "checkpoint": words("checkpoint"),
            "review": words("review"),
        }
        facts = {"typed": one_line(typed, 80), "what": known.get(what, what)}
        raise Invalid(
            words("{typed!r} is not the id of a {what}, which is a UUID.", **facts)
        ) from None


def need_one_each(review: Review, decisions: Sized) -> None:
    needed = review.count
    if len(decisions) != needed:
        count = plural("{count} decision", "{count} decisions", needed)
        raise Invalid(
            words(
                "This review needs {needed} ({title}) and got {given}. Give one for each, in "
                "order. The review is still open.",
                needed=count,
                title=review.title,
                given=len(decisions),
            )
        )


def review_id(thread_id: str, pause: Any) -> str:
    """An id that names this pause with this content, and never anything else."""
    return f"{thread_id}.{digest(pause)[:16]}"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def parse_id(typed: str) -> tuple[str, str]:
    """The review id as pasted, tidied, and the thread id in it."""
    match = _ID.fullmatch(bare(typed).lower())
    if not match:
        raise Invalid(
            words(
                "{typed!r} is not a review id. Copy the whole id from: signoff list",
                typed=one_line(typed, 80),
            )
        )
    return match[0], match[1]
