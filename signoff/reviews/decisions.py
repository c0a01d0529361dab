"""The four decisions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from signoff.reviews.review import DecisionType, Json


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
    tool: str | None
    """Set by `Edit.call`, whose `args` are complete."""

    def __init__(self, args: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        self.args = {**(args or {}), **named}
        self.tool = None

    @classmethod
    def call(cls, tool: str, args: Mapping[str, Any]) -> Self:
        """The whole call, to add or drop an argument. `tool` must be the one under review."""
        edit = cls(args)
        edit.tool = tool
        return edit


@dataclass(frozen=True)
class Reject:
    """Skip the call. The model hears the reason."""

    type: ClassVar[DecisionType] = "reject"
    reason: str = ""


@dataclass(frozen=True)
class Respond:
    """Answer in the tool's place with text, or answer a question with any JSON value."""

    type: ClassVar[DecisionType] = "respond"
    value: Any


Decision = Approve | Edit | Reject | Respond
