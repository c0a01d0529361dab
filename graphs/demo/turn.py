"""What a demo rule sees, and what it answers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from langchain_core.messages import BaseMessage

from signoff.reviews import Message
from signoff.reviews.messages import read_messages

Proposal = tuple[str, dict[str, Any]]

_LONGEST_REQUEST = 500


@dataclass(frozen=True)
class Reply:
    text: str
    calls: Sequence[Proposal] = ()


@dataclass(frozen=True)
class Turn:
    """The last request, and the tool results since."""

    request: str
    results: Sequence[Message]

    @classmethod
    def of(cls, messages: Sequence[BaseMessage]) -> Self:
        start = max((i for i, m in enumerate(messages) if m.type == "human"), default=0)
        asked, *since = read_messages([message.model_dump() for message in messages[start:]])
        request = unicodedata.normalize("NFKC", asked.text[:_LONGEST_REQUEST])
        return cls(request, [message for message in since if message.role == "tool"])

    def has(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.request, re.IGNORECASE | re.ASCII)

    def say(self, chinese: str, english: str) -> str:
        return chinese if self.has("[一-鿿]") else english

    @property
    def negated(self) -> bool:
        """Rules cannot tell what a "do not" refers to, so they leave such a request alone."""
        return bool(self.has(r"不要|不用|不许|别[发删给]|\bdo not\b|\bdon['’]t\b|\bnever\b"))

    def report(self) -> Reply:
        """What the tools said, and no more."""
        return Reply("\n".join(map(self._report, self.results)))

    def _report(self, result: Message) -> str:
        tool = result.call.name if result.call else ""
        lead = {
            "ok": self.say(f"{tool} 的结果：", f"{tool} reports: "),
            "failed": self.say(f"{tool} 失败了：", f"{tool} failed: "),
            "rejected": self.say(
                f"{tool} 被拒绝，没有执行。", f"{tool} was rejected and did not run. "
            ),
            "responded": self.say("收到回复：", "The answer was: "),
        }[result.status]
        return (lead + result.text).strip()
