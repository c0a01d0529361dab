"""Reading and writing decisions in the format of LangChain's middleware, batched or per call."""

from typing import Any, assert_never, get_args

from signoff.errors import Invalid
from signoff.reviews.actions import Action
from signoff.reviews.arguments import edited_args
from signoff.reviews.decisions import Approve, Decision, DecisionType, Edit, Reject, Respond
from signoff.reviews.json_values import Json
from signoff.reviews.messages import DO_NOT_REPEAT
from signoff.translatable import words


def allowed(names: list[Any]) -> tuple[DecisionType, ...]:
    return tuple(name for name in get_args(DecisionType) if name in names)


def check_allowed(action: Action, decision: Decision) -> None:
    if decision.type not in action.allowed:
        raise Invalid(
            words(
                "{tool} does not allow {decision}. It allows: {allowed}. The review is still open.",
                tool=action.name,
                decision=decision.type,
                allowed=", ".join(action.allowed),
            )
        )


def response(tool: str, decision: Respond) -> str:
    if not isinstance(decision.value, str) or not decision.value.strip():
        raise Invalid(words("A response to {tool} must be text, and not empty.", tool=tool))
    return decision.value


def write(action: Action, decision: Decision) -> Json:
    check_allowed(action, decision)
    match decision:
        case Approve():
            return {"type": "approve"}
        case Edit():
            call = {"name": action.name, "args": edited_args(action, decision)}
            return {"type": "edit", "edited_action": call}
        case Reject(reason=str(reason)) if reason.strip():
            return {"type": "reject", "message": reason.strip() + DO_NOT_REPEAT}
        case Reject():
            return {"type": "reject"}
        case Respond():
            return {"type": "respond", "message": response(action.name, decision)}
        case _:
            assert_never(decision)


def read(wire: Any) -> list[Decision]:
    """Parse decisions from `[...]`, `{"decisions": [...]}` or a single one."""
    if isinstance(wire, dict):
        wire = wire.get("decisions", [wire])
    if not isinstance(wire, list):
        raise Invalid('Decisions are a list, such as [{"type": "approve"}].')
    return [read_one(item, number) for number, item in enumerate(wire, 1)]


def parse(wire: Any, number: int, edit_key: str = "edited_action") -> Decision:
    """Parse one decision as the middleware does, ignoring keys that it has no use for."""
    if isinstance(wire, dict):
        kind, edit, message = wire.get("type"), wire.get(edit_key), wire.get("message")
        if kind == "reject" and isinstance(message, str):
            message = message.removesuffix(DO_NOT_REPEAT)
        wire = {"type": kind} | ({"edited_action": edit} if edit else {})
        wire |= {"message": message} if message and kind in ("reject", "respond") else {}
    return read_one(wire, number)


def read_one(wire: Any, number: int) -> Decision:
    # No key may be left over: an approval that carries arguments was meant as an edit.
    match wire:
        case {"type": "approve", **rest} if not rest:
            return Approve()
        case {
            "type": "edit",
            "edited_action": {"name": str(name), "args": dict(args)},
            **rest,
        } if not rest:
            return Edit.call(name, args)
        case {"type": "reject", **rest} if not rest:
            return Reject()
        case {"type": "reject", "message": str(reason), **rest} if not rest:
            return Reject(reason)
        case {"type": "respond", "message": value, **rest} if not rest:
            return Respond(value)
    raise Invalid(
        f'Decision {number} must be one of {{"type": "approve"}}, '
        '{"type": "edit", "edited_action": {"name": "…", "args": {…}}}, '
        '{"type": "reject", "message": "…"} or {"type": "respond", "message": "…"}.'
    )
