"""The request that an agent is working on, and how far it has got."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from langchain_core.messages import BaseMessage

from signoff.reviews import Message
from signoff.reviews.messages import read_messages
from signoff.text import has_chinese

_LONGEST_REQUEST = 500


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
        return chinese if has_chinese(self.request) else english
