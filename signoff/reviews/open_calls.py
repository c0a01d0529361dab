"""Closing the calls that a run leaves open when it is ended. Providers refuse an open call."""

from collections.abc import Sequence

from signoff.reviews import conversation, gates
from signoff.reviews.decisions import Reject
from signoff.reviews.frames import Frame
from signoff.reviews.json_values import Json
from signoff.reviews.shapes import own


def results_for(frame: Frame, rejections: Sequence[Reject]) -> list[Json]:
    """Build a result for each open call. The last rejection serves for any calls left over."""
    calls, _ = conversation.last_turn(frame.values.get("messages"))
    reasons, unbegun = [*rejections, *[rejections[-1]] * len(calls)], _has_not_begun(frame)
    doubted = frame.begun or frame.may_have_run
    asked = {i["value"]["tool_call_id"] for i in frame.interrupts if own.read(i) and not doubted}
    return [
        conversation.result_for(call, reason, may_have_run=not (unbegun or call.id in asked))
        for call, reason in zip(calls, reasons, strict=False)
    ]


def _has_not_begun(frame: Frame) -> bool:
    """Whether the frame's calls are sure not to have begun.

    Only a breakpoint or a gate proves it. Any other pause may come from among the tools.
    """
    held = bool(frame.held) and frame.held == frame.next
    return not (frame.begun or frame.may_have_run) and (held or gates.holds_all(frame))
