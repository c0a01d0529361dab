"""The four decisions."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from signoff.reviews.json_values import Json

DecisionType = Literal["approve", "edit", "reject", "respond"]

Cause = Literal["rejection", "withdrawal", "expiry", "denial"]


@dataclass(frozen=True)
class Approve:
    """Run the call as proposed."""

    type: ClassVar[DecisionType] = "approve"


@dataclass(init=False)
class Edit:
    """Run the same tool with other arguments: `Edit(to="lisi@example.com")`.

    Arguments that are not named keep their values.
    """

    type: ClassVar[DecisionType] = "edit"
    args: Json
    values: Json
    tool: str | None = None
    """The tool's name. Only `Edit.call` sets it, and `args` are then complete."""
    text: str | None = None
    call_id: str | None = None

    def __init__(self, args: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        self.args = {**(args or {}), **named}
        self.values = {}

    @classmethod
    def call(cls, tool: str, args: Mapping[str, Any]) -> Self:
        """Give the whole call, to add or drop an argument. `tool` must be the one under review."""
        edit = cls(args)
        edit.tool = tool
        return edit

    @classmethod
    def result(cls, text: str, call_id: str | None = None) -> Self:
        """Replace a tool's result at a breakpoint. Of several, `call_id` says which."""
        edit = cls()
        edit.text, edit.call_id = text, call_id
        return edit

    @classmethod
    def state(cls, values: Mapping[str, Any]) -> Self:
        """Give state keys new values. Other keys, and keys given as they are, are not touched."""
        edit = cls()
        edit.values = dict(values)
        return edit

    @property
    def of_state(self) -> bool:
        return bool(self.values) or self.text is not None


@dataclass(frozen=True)
class Reject:
    """Skip the call. The model hears the reason."""

    type: ClassVar[DecisionType] = "reject"
    reason: str = ""
    stop: bool = field(default=False, kw_only=True)
    """Also end the task, whatever decisions the agent allows. Nothing more of it runs."""
    cause: Cause = field(default="rejection", kw_only=True, repr=False, compare=False)
    """Why the call is skipped. The rules set this, and what a caller gives is ignored."""


@dataclass(frozen=True)
class Withdraw(Reject):
    """What a new message does to all that waits on its thread."""

    reason: str = "The user sent a new message instead."
    stop: bool = field(default=True, kw_only=True)
    cause: Cause = field(default="withdrawal", kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class Respond:
    """Answer in the tool's place with text, or answer a question with any JSON value."""

    type: ClassVar[DecisionType] = "respond"
    value: Any


Decision = Approve | Edit | Reject | Respond


def identical(one: Any, other: Any) -> bool:
    """Whether two JSON values are exactly equal. Unlike `==`, it tells 1 from True."""
    return bool(one == other) and json.dumps(one, sort_keys=True) == json.dumps(
        other, sort_keys=True
    )


def differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> Json:
    """Return the items of `new` that `old` lacks, or has otherwise."""
    return {k: v for k, v in new.items() if k not in old or not identical(old[k], v)}
