"""Types and helpers shared by the demo model's rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphs.turn import Turn
from signoff.reviews import Message

Proposal = tuple[str, dict[str, Any]]


# Words for a table, its name, and the row meant when the request names none.
TABLES = [
    (r"临时|\btemp", "temp_data", "batch_002"),
    (r"客户|customer", "customers", "1"),
    (r"联系人|通讯录|contact", "contacts", "1"),
    (r"日志|旧|过期|\blogs?\b|\bold\b", "logs", "1"),
]
DELETE = r"删|清理|清除|\b(delete|remove|clean)"


@dataclass(frozen=True)
class Reply:
    text: str
    calls: Sequence[Proposal] = ()


def negated(turn: Turn) -> bool:
    """Whether the request has a "do not" in it.

    Rules cannot tell what a "do not" refers to, so they leave such a request alone.
    """
    return bool(turn.has(r"不要|不用|不许|别[发删给]|\bdo not\b|\bdon['’]t\b|\bnever\b"))


def propose(turn: Turn, *calls: Proposal) -> Reply | None:
    """Build a reply that makes these tool calls. None with no calls, or for a negated request."""
    words = turn.say("好的，我准备这样做。", "Here is what I am about to do.")
    return Reply(words, calls) if calls and not negated(turn) else None


def report(turn: Turn, results: Sequence[Message]) -> Reply:
    """Build a reply that repeats the tools' results, and adds nothing."""
    return Reply("\n".join(_report(turn, result) for result in results))


def _report(turn: Turn, result: Message) -> str:
    tool = result.call.name if result.call else ""
    lead = {
        "failed": turn.say(f"{tool} 失败了：", f"{tool} failed: "),
        "rejected": turn.say(
            f"{tool} 被拒绝，没有执行。", f"{tool} was rejected and did not run. "
        ),
        "withdrawn": turn.say(
            f"{tool} 已撤回，没有执行。", f"{tool} was withdrawn and did not run. "
        ),
        "expired": turn.say(f"{tool} 已过期，没有执行。", f"{tool} expired and did not run. "),
        "responded": turn.say("收到回复：", "The answer was: "),
    }.get(result.status, turn.say(f"{tool} 的结果：", f"{tool} reports: "))
    return (lead + result.text).strip()
