"""The API's bodies, as its OpenAPI file describes them."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from signoff.errors import StaleCause
from signoff.protocol import Erased, Verification, WebhookStatus
from signoff.reviews import DecisionType
from signoff.reviews.comments import Comment
from signoff.reviews.json_values import Json
from signoff.reviews.review import Kind
from signoff.runtime.listing import Trouble

__all__ = ["Comment", "Erased", "Trouble", "Verification", "WebhookStatus"]

T = TypeVar("T")

_BY = "Your name, where nobody signs in."
KEY = "Any text. Sent again with it, within 24 hours, a decision gets its first reply again."


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: Literal["invalid", "stale", "refused", "unreachable", "run_failed", "error"]
    detail: str
    wording: Any = Field(description="The detail as a template and its values, for translating.")
    cause: StaleCause | None = None
    by: str | None = None
    at: datetime | None = None
    waiting: list[str] = Field([], description="The reviews that wait on the thread now.")
    decisions: list[DecisionType] = []


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `cursor` of the next page.")


class Me(BaseModel):
    name: str
    roles: list[str]
    policy: Json


class Action(BaseModel):
    name: str
    args: Json
    allowed: list[DecisionType]
    description: str
    preview: Json | None
    about: str = Field(description="What the tool says of itself.")
    hints: Json = Field(description="An MCP tool's annotations.")


class Grant(BaseModel):
    id: str
    thread_id: str
    graph: str
    tool: str
    by: str
    until: datetime
    rule: str
    stage: int = Field(description="The one in which it counts. 0 if the rule has no stages.")


class Need(BaseModel):
    """What one stage of one rule demands of one action."""

    position: int = Field(description="Of the action.")
    what: str
    rule: Json
    voters: list[Json]
    missing: int
    can: list[str]
    error: str
    stage: Json = Field(description="Its `name`, `roles`, `people`, `approvals` and `escalation`.")
    step: tuple[int, int] = Field(
        description="Which it is of the stages that apply, and of how many."
    )
    since: datetime | None = Field(description="When its turn came. Null until then.")
    escalated: datetime | None
    stuck: bool = Field(description="Too few people could approve it, as things are.")
    grants: list[Grant] = Field(description="Those by which some of `voters` count.")


class Review(BaseModel):
    id: str
    thread_id: str
    graph: str
    since: datetime
    kind: Kind
    actions: list[Action]
    value: Any = Field(description="What a question asks.")
    answer_schema: Json | None = Field(alias="schema")
    error: str | None
    next: list[str]
    requesters: list[str]
    warnings: list[str]
    agent: str = Field(description="The subagent that asks.")
    agent_task: str
    comments: list[Comment]
    proposal: Json | None = None
    needs: list[Need]


class ToolResult(BaseModel):
    name: str
    status: str
    text: str


class Record(Review):
    status: Literal["waiting", "settled"]
    outcome: (
        Literal["approved", "rejected", "answered", "expired", "withdrawn", "changed", "closed"]
        | None
    ) = None
    decision: Json | None = Field(None, description="Its entry of the trail.")
    tool_results: list[ToolResult] | None = Field(None, description="Null until the run has ended.")
    answer: str | None = Field(None, description="What the agent then said.")


class Decision(BaseModel, extra="forbid"):
    decisions: list[Json] = Field(
        description="One for each action, in LangChain's format.", examples=[[{"type": "approve"}]]
    )
    state: Json = Field({}, description="New values for state keys, which are saved first.")
    stay: bool = Field(False, description="Only save a state edit, and leave the thread waiting.")
    stop: bool = Field(False, description="With rejections: also end the task.")
    grant: str | None = Field(
        None,
        description="With approvals: also approve these tools in this thread, for so long.",
        examples=["1h"],
    )
    by: str | None = Field(None, description=_BY)


class NewComment(BaseModel, extra="forbid"):
    text: str
    by: str | None = Field(None, description=_BY)


class Erasure(BaseModel, extra="forbid"):
    """Give one of the first three."""

    thread_id: str = ""
    person: str = Field("", description="Their requests, and their comments on others'.")
    before: datetime | None = None
    dry_run: bool = Field(False, description="Only count.")
    by: str | None = Field(None, description=_BY)


class Decided(BaseModel):
    status: Literal["applied", "counted"]
    review_id: str
    thread_id: str
    run_id: str | None
    waits_as: Review | None = Field(description="With `counted`: the review as it waits now.")
    grants: list[Grant]


class Event(BaseModel):
    seq: int
    type: str
    at: datetime
    thread_id: str
    review_id: str
    by: str
    hash: str
    data: Json = Field(description="For most types, its entry of the trail as it then stood.")


class Events(BaseModel):
    items: list[Event]
