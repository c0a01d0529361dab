"""A request for a run, as a caller sends it."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from signoff.reviews.decisions import identical
from signoff.reviews.review import Json
from signoff.runtime import runs
from signoff.runtime.threads import Run, Thread
from signoff.server.inprocess import Identity
from signoff.text import one_line

Start = Callable[[Json, Identity | None], Awaitable[Run]]
"""Has the server start a run: as that identity, or else as the caller."""

# LangGraph steers by these. `__pregel_resuming`, for one, lets a new task pass a breakpoint.
_STEERING = re.compile(r"__pregel|checkpoint|thread_ts")
_HOW_IT_IS_WATCHED = ("stream_", "on_disconnect", "webhook", "feedback_keys", "durability")


@dataclass(frozen=True)
class Request:
    body: Json

    @property
    def metadata(self) -> Json:
        return self._object("metadata")

    @property
    def config(self) -> Json:
        return self._object("config")

    @property
    def assistant(self) -> str:
        return str(self.body["assistant_id"])

    @property
    def command(self) -> Json:
        return self.body.get("command") or {}

    @property
    def context(self) -> Json:
        """The server takes any `configurable` that comes with a run as its context."""
        return self.body.get("context") or self.config.get("configurable") or {}

    @property
    def is_task(self) -> bool:
        """The server ignores the input of a run that has a command."""
        return self.body.get("input") is not None and not self.command

    @property
    def _configurable(self) -> Json:
        named = (
            {"checkpoint_id": self.body["checkpoint_id"]} if self.body.get("checkpoint_id") else {}
        )
        return self.context | named | (self.body.get("checkpoint") or {})

    def _object(self, key: str) -> Json:
        if not self.body.get(key):
            self.body[key] = {}
        return self.body[key]  # type: ignore[no-any-return]

    def goes_back(self, thread: Thread) -> bool:
        """A run from an earlier checkpoint is a developer's fork. It answers nothing that waits."""
        named = self._configurable.get("checkpoint_id")
        latest = [frame.checkpoint.get("checkpoint_id") for frame in thread.frames]
        return bool(named) and str(named) not in latest

    def unsafe_in_a_task(self) -> Iterator[str]:
        """What it holds that could move or skip a gate."""
        yield from (key for key in runs.BREAKPOINTS if self.body.get(key) is not None)
        yield from self._unsafe_anywhere(allowed=())

    def unsafe_in_a_resume(self, thread: Thread, origin: Mapping[str, Any]) -> Iterator[str]:
        """What it holds besides a decision on what the approvers saw."""
        given = (key for key, value in self.command.items() if value is not None)
        yield from (f"command.{key}" for key in given if key not in ("resume", "update"))
        if self.body.get("after_seconds"):
            yield "after_seconds"
        if str(origin.get("assistant_id", self.assistant)) != self.assistant:
            yield "another assistant"
        if self.goes_back(thread):
            yield "an earlier checkpoint"
        for key in runs.BREAKPOINTS:
            if self.body.get(key) not in (None, origin.get(key)):
                yield key
        context, original = self.context, origin.get("context") or {}
        if not all(key in original and identical(original[key], context[key]) for key in context):
            yield "another context"
        yield from self._unsafe_anywhere(("checkpoint_id", "checkpoint_ns", "checkpoint_map"))

    def _unsafe_anywhere(self, allowed: Sequence[str]) -> Iterator[str]:
        for key, value in self._configurable.items():
            if _STEERING.match(key) and key not in allowed and value not in (None, ""):
                yield one_line(key, 60)
        # One without a host is called inside the server, where nobody is asked who they are.
        if not re.match("https?://", self.body.get("webhook") or "https://"):
            yield "a webhook within the server"

    def with_context(self, original: Json) -> Json:
        """The body, with the rest of the context that its task had."""
        if not original:
            return self.body
        config = {key: value for key, value in self.config.items() if key != "configurable"}
        return self.body | {"config": config, "context": original | self.context}

    def watching(self, prepared: Json) -> Json:
        """The run that the service prepared. Of the caller's, only how it is watched is kept."""
        kept = {
            key: value for key, value in self.body.items() if key.startswith(_HOW_IT_IS_WATCHED)
        }
        kept |= {key: value for key, value in prepared.items() if value is not None}
        return kept | {
            "metadata": self.metadata | prepared["metadata"],
            "multitask_strategy": "reject",
        }
