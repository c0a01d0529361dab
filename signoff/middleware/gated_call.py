"""One call's way through `Signoff()`: what happens before, during and after its tool."""

import contextlib
import copy
import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.store.base import BaseStore
from langgraph.types import Command, interrupt
from pydantic_core import to_jsonable_python

from signoff.middleware import permits, previews, subagents, tools
from signoff.middleware.records import (
    CallRecord,
    Result,
    error_fields,
    message_for,
    namespace,
    to_json,
    turn_of,
)
from signoff.reviews import Call, Preview, Review
from signoff.reviews.decisions import identical
from signoff.reviews.frames import EDITED_CALLS
from signoff.reviews.json_values import Json, digest
from signoff.reviews.masking import masked
from signoff.reviews.messages import HELD, UNKNOWN
from signoff.reviews.shapes import own
from signoff.rules.calls import Proposed

_CHANGED = (
    "This call did not run: what it acts on has changed since it was approved. Look at that again, "
    "and propose the call anew if it is still right."
)
_SAME_ID = "This call did not run: another of its turn has the same id. Make one at a time."
_EDITED = "A reviewer edited this call. It ran with these arguments, and not with yours: {}\n\n"


class GatedCall:
    def __init__(
        self,
        request: ToolCallRequest,
        store: BaseStore,
        functions: Mapping[str, previews.PreviewFunction],
        gated_subagents: Collection[str],
    ) -> None:
        info = request.runtime.execution_info
        self.task_id = info.task_id if info else ""
        self._request, self._store = _with_pending_edit(request), store
        self._functions, self._gated_subagents = functions, gated_subagents
        self._name = self._request.tool_call["name"]

    def begin(self) -> Result | None:
        """Check the call, and return any result to use in place of running the tool.

        It blocks, and may pause.
        """
        call = self._request.tool_call
        if why := subagents.refusal(self._name, call["args"], self._gated_subagents):
            return message_for(call, error_fields(why))
        self._turn, calls = turn_of(self._request)
        if [each["id"] for each in calls].count(call["id"]) > 1:
            return message_for(call, error_fields(_SAME_ID))
        self._pin_turn_id()
        self._proposed = self._proposal()
        self._permit, self._report = permits.obtain(
            self._proposed, self._pause, self._store, self.task_id
        )
        if self._permit.verdict == "skip":
            return ToolMessage(**self._permit.result)
        self._call = call.copy()
        self._call["args"] = self._permit.args
        self._record = CallRecord(self._store, self._turn, self._call)
        if self._permit.verdict == "replay":
            return self._record.closing() or message_for(call, error_fields(UNKNOWN))
        if earlier := self._record.begin():
            return earlier
        why = subagents.refusal(self._name, self._permit.args, self._gated_subagents)
        if why := why or (_CHANGED if self._has_changed() else None):
            return self._record_result(message_for(call, error_fields(why)))
        return None

    @contextlib.contextmanager
    def running(self) -> Iterator[ToolCallRequest]:
        """Yield the request to pass on. Its tool takes only the arguments that may run."""
        permit, request = self._permit, self._request
        tool: Any = request.tool and tools.restrict_to_args(
            request.tool, permit.args, once=permit.has_paused
        )
        asker = subagents.current.set(
            subagents.started_by(self._name, permit.args) or subagents.current.get()
        )
        seen = previews.approved.set(None if self._was_edited else permit.preview)
        try:
            yield request.override(tool_call=copy.deepcopy(self._call), tool=tool)
        finally:
            subagents.current.reset(asker)
            previews.approved.reset(seen)

    def raised(self, error: Exception) -> None:
        """Record that the tool raised.

        A tool that pauses is entered again. One that fails may be, if a rule allowed it.
        """
        if isinstance(error, ParentCommand):  # it has handed over to another agent
            self._record_result(message_for(self._call, {"content": "This call ran."}))
        elif isinstance(error, GraphBubbleUp) or not self._permit.has_paused:
            self._record.forget()
            self._report("paused")
        else:  # its message might hold a secret
            self._record_result(
                message_for(
                    self._call, error_fields(f"It raised {type(error).__name__}. {UNKNOWN}")
                )
            )

    def end(self, result: Result) -> Result:
        if self._was_edited:
            result = _with_edit_notice(result, self._call)
        return self._record_result(result)

    def _record_result(self, result: Result) -> Result:
        self._record.end(result)
        if self._permit.has_paused:
            self._report("failed" if getattr(result, "status", "") == "error" else "ran")
        return result

    @property
    def _was_edited(self) -> bool:
        return not identical(self._permit.args, self._permit.proposed)

    def _pin_turn_id(self) -> None:
        """Store the id of the model's message at the first entry, and reuse it at later ones.

        A node that builds the message itself gives it a new id each time that it is entered.
        """
        path = get_config().get("metadata", {}).get("langgraph_path", ())
        if path and "push" in str(path[0]):  # it was sent, as `create_agent` sends each call
            return
        place = namespace(), f"turn {self.task_id} {digest(to_json(self._request.tool_call))}"
        if first := self._store.get(*place):
            self._turn = first.value["id"]
        else:
            self._store.put(*place, {"id": self._turn}, index=False, ttl=None)

    def _proposal(self) -> Proposed:
        request, config = self._request, get_config()
        given, settings = request.tool_call, config["configurable"]
        call = Call(given["id"] or "", self._name, copy.deepcopy(given["args"]))
        # An object, such as a connection, is left out: its text could hold anything.
        context = to_jsonable_python(request.runtime.context, fallback=lambda _: None)
        return Proposed(
            thread_id=str(settings.get("thread_id") or ""),
            run_id=str(settings.get("run_id") or ""),
            key=digest([settings.get("graph_id"), self._turn, call.id, call.name])[:32],
            call=call,
            preview=self._preview(call.args),
            agent=subagents.current.get()[0],
            context=masked(context, in_settings=True) if isinstance(context, dict) else {},
            held=bool(config.get("metadata", {}).get(HELD)),
        )

    def _preview(self, args: Json) -> Preview | None:
        function = self._functions.get(self._name)
        return previews.compute_preview(function, copy.deepcopy(args)) if function else None

    def _has_changed(self) -> bool:
        seen, proposed = self._permit.preview, self._permit.proposed
        if not (seen and seen.fingerprints):
            return False
        same_args = identical(proposed, self._proposed.call.args)
        now = self._proposed.preview if same_args else self._preview(proposed)
        return not now or tuple(now.fingerprints) != tuple(seen.fingerprints)

    def _pause(self) -> tuple[Review, Any]:
        """Interrupt the run, unless it has an answer that nothing has taken yet."""
        proposed = self._proposed
        review = proposed.as_review("")
        action = tools.describe_action(review.actions[0], self._request.tool)
        task = subagents.current.get()[1]
        review = replace(review, actions=(action,), call_key=proposed.key, agent_task=task)
        return review, interrupt(own.write(review, proposed.call.id))


def _with_pending_edit(request: ToolCallRequest) -> ToolCallRequest:
    """Apply any edit that LangChain's own gate has kept in the state.

    Further in, that gate would make it after our check.
    """
    edits = request.state.get(EDITED_CALLS) if isinstance(request.state, dict) else None
    if not (edit := (edits or {}).get(request.tool_call["id"])):
        return request
    tool: Any = next((each for each in request.runtime.tools if each.name == edit["name"]), None)
    call: Any = {**request.tool_call, "name": edit["name"], "args": edit["args"]}
    return request.override(tool_call=call, tool=tool) if tool else request.override(tool_call=call)


def _with_edit_notice(result: Any, call: ToolCall) -> Any:
    """Add a notice of the edit to the call's message, which a `Command` has among its updates."""
    if isinstance(result, Command) and isinstance(result.update, dict):
        if not isinstance(messages := result.update.get("messages"), list):
            return result
        told = [_with_edit_notice(each, call) for each in messages]
        return replace(result, update={**result.update, "messages": told})
    if not (isinstance(result, ToolMessage) and result.tool_call_id == call["id"]):
        return result
    notice, content = _EDITED.format(json.dumps(call["args"], ensure_ascii=False)), result.content
    whole = (
        notice + content
        if isinstance(content, str)
        else [{"type": "text", "text": notice}, *content]
    )
    marks = {**result.additional_kwargs, "lc_data": {"args": call["args"]}}
    return result.model_copy(update={"content": whole, "additional_kwargs": marks})
