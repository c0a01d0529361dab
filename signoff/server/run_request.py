"""Validates and inspects a caller's request for a run."""

import re
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph_api.validation import RunCreateStreamingStateful, openapi, sanitize_reserved_keys

from signoff.errors import Invalid
from signoff.reviews import limits
from signoff.reviews.decisions import identical
from signoff.reviews.json_values import Json
from signoff.runtime import runs
from signoff.runtime.threads import Run, Thread
from signoff.server.upstream import Identity
from signoff.text import one_line

Start = Callable[[Json, Identity | None], Awaitable[Run]]
"""Has the server start a run: as that identity, or else as the caller."""

# LangGraph steers by these. `__pregel_resuming`, for one, lets a new task pass a breakpoint.
_CONTROL_KEYS = re.compile(r"__pregel|checkpoint|thread_ts")
_STREAMING_OPTIONS = ("stream_", "on_disconnect", "webhook", "feedback_keys", "durability")


STREAMING_V2 = "__event_streaming_v2"
_NOT_CONTEXT = ("thread_id", STREAMING_V2, *runs.CHECKPOINT_KEYS)
# Some servers take more, such as breakpoints in the configuration.
_KEYS = {*openapi["components"]["schemas"]["RunCreateStateful"]["properties"], "on_disconnect"}
_CONFIG_KEYS = ("configurable", "metadata", *runs.CONFIG_KEYS)
_GRAPH_ID_NAMESPACE = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")  # on every kind of server


@dataclass(frozen=True)
class RunRequest:
    body: Json

    @classmethod
    def checked(cls, body: Json) -> "RunRequest":
        """Validate a body as the server would: one that it refuses must not withdraw a review."""
        sanitize_reserved_keys(body, strip_metadata=True)
        for error in RunCreateStreamingStateful.iter_errors(body):
            where = ".".join(map(str, error.instance_path))
            why = one_line(error.message, 300)
            raise Invalid(f"The request for a run is not valid at {where or 'the top'}: {why}")
        request = cls(body)
        if body.get("context") and request.config.get("configurable"):
            raise Invalid("Cannot specify both configurable and context. Give the context alone.")
        if not isinstance(request.config.get("metadata") or {}, dict):
            raise Invalid("config.metadata must be an object.")
        for key in ("input", "context", "config", "metadata"):
            limits.check_size(body.get(key), f"The {key}")
        try:
            body["assistant_id"] = str(uuid.UUID(request.assistant))
        except ValueError:
            body["assistant_id"] = str(uuid.uuid5(_GRAPH_ID_NAMESPACE, request.assistant))
        return request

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
        """The run's context. The server takes any `configurable` that comes with a run as that."""
        return self.body.get("context") or self.config.get("configurable") or {}

    @property
    def is_task(self) -> bool:
        """Whether it gives new input. The server ignores the input of a run that has a command."""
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

    @property
    def checkpoint_id(self) -> str:
        return str(self._configurable.get("checkpoint_id") or "")

    def goes_back(self, thread: Thread) -> bool:
        """Whether it starts from an earlier checkpoint, and so answers nothing that waits."""
        latest = [frame.checkpoint.get("checkpoint_id") for frame in thread.frames]
        return self.checkpoint_id not in ("", *latest)

    def starting_at(self, checkpoint_id: str) -> "RunRequest":
        """Copy it to start at that checkpoint of the whole graph, or at none.

        Any checkpoint that it had named, in whichever way, is dropped.
        """
        body = {k: v for k, v in self.body.items() if k not in ("checkpoint", "checkpoint_id")}
        body["config"] = dict(self.config)
        for holder, key in ((body, "context"), (body["config"], "configurable")):
            if holder.get(key):
                holder[key] = {
                    k: v for k, v in holder[key].items() if k not in runs.CHECKPOINT_KEYS
                }
        named = {"checkpoint": {"checkpoint_id": checkpoint_id}} if checkpoint_id else {}
        return RunRequest(body | named)

    def only_known_keys(self) -> Json:
        config = {key: value for key, value in self.config.items() if key in _CONFIG_KEYS}
        if given := config.get("configurable"):
            config["configurable"] = {k: v for k, v in given.items() if k != "thread_id"}
        return {k: v for k, v in self.body.items() if k in _KEYS} | {"config": config}

    def unsafe_in_a_task(self) -> Iterator[str]:
        """Name each part of the request that could move or skip a gate."""
        yield from (key for key in runs.BREAKPOINTS if self.body.get(key) is not None)
        yield from ["a command"] if self.command else []
        yield from self._unsafe_anywhere(allowed=())

    def unsafe_in_a_resume(self, thread: Thread, origin: Mapping[str, Any]) -> Iterator[str]:
        """Name each part of the request that is more than a decision on what the approvers saw."""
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
        context = {key: value for key, value in self.context.items() if key not in _NOT_CONTEXT}
        original = origin.get("context") or {}
        if not all(key in original and identical(original[key], context[key]) for key in context):
            yield "another context"
        yield from self._unsafe_anywhere(runs.CHECKPOINT_KEYS)

    def _unsafe_anywhere(self, allowed: Sequence[str]) -> Iterator[str]:
        for key, value in self._configurable.items():
            if _CONTROL_KEYS.match(key) and key not in allowed and value not in (None, ""):
                yield one_line(key, 60)
        # A webhook without a host is called inside the server, where nobody is asked who they are.
        if not re.match("https?://", self.body.get("webhook") or "https://"):
            yield "a webhook within the server"

    def with_context(self, original: Json) -> Json:
        """The body, with the rest of the context that its task had."""
        if not original:
            return self.body
        config = {key: value for key, value in self.config.items() if key != "configurable"}
        return self.body | {"config": config, "context": original | self.context}

    def watching(self, prepared: Json) -> Json:
        """Add the caller's streaming options and metadata to the run that the service prepared."""
        kept = {
            key: value for key, value in self.body.items() if key.startswith(_STREAMING_OPTIONS)
        }
        kept |= {key: value for key, value in prepared.items() if value is not None}
        return kept | {
            "metadata": self.metadata | prepared["metadata"],
            "multitask_strategy": "reject",
        }
