"""Real models are untidy. A turn reaches the gate only when its calls could run as they stand."""

import re
import uuid
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from graphs.turn import Turn
from signoff import Invalid
from signoff.reviews.arguments import check_schema

ATTEMPTS = 3
MOST_REJECTIONS = 3
MOST_RESULTS = 50

# Not every provider's package sets `normalized_finish_reason`. A reason given twice is doubled.
_REASON = re.compile("(finish|stop|done)_?reason", re.IGNORECASE)
_FINISHED = re.compile("(tool_(calls?|use)|function_call|stop)+", re.IGNORECASE)


async def next_turn(
    ask: Callable[[list[BaseMessage]], Awaitable[AIMessage]],
    messages: list[BaseMessage],
    tools: Sequence[Any],
) -> AIMessage:
    turn = Turn.of(messages)
    if len(turn.results) >= MOST_RESULTS:
        return _stopped(turn, f"it made {MOST_RESULTS} calls for one request and did not finish")
    functions = (convert_to_openai_tool(tool)["function"] for tool in tools)
    schemas = {function["name"]: function["parameters"] for function in functions}
    hint: list[BaseMessage] = []
    for _ in range(ATTEMPTS):
        reply = await ask(messages + hint)
        fault = _fault(reply, schemas) or _repeat(reply, turn)
        if fault is None:
            return _with_fresh_ids(reply, messages)
        # Not as a result of the broken call, which some providers refuse to be sent back.
        hint = [HumanMessage(f"Your last reply was discarded and nothing ran: {fault}. Try again.")]
    return _stopped(turn, f"in {ATTEMPTS} attempts it gave no usable reply. In the last, {fault}")


def _fault(reply: AIMessage, schemas: dict[str, Any]) -> str | None:
    for broken in reply.invalid_tool_calls:
        return f"the arguments for {broken['name']} were not a JSON object"
    # LangChain would close the brackets of a call that was cut off, and pass it as whole.
    # A stream that breaks gives no reason.
    reasons = [str(v) for key, v in reply.response_metadata.items() if v and _REASON.search(key)]
    if reply.tool_calls and not any(map(_FINISHED.fullmatch, reasons)):
        return f"the call was cut off ({reasons[-1] if reasons else 'the reply broke off'})"
    for call in reply.tool_calls:
        if call["name"] not in schemas:
            return f"there is no tool {call['name']}, only {', '.join(schemas)}"
        try:
            check_schema(
                call["args"], schemas[call["name"]], f"the arguments do not fit {call['name']}"
            )
        except Invalid as error:
            return str(error)[:500].rstrip(".")
    return None if reply.tool_calls or reply.text.strip() else "the reply was empty"


def _repeat(reply: AIMessage, turn: Turn) -> str | None:
    rejected = [(r.call.name, r.call.args) for r in turn.results if r.call and r.stopped]
    for call in reply.tool_calls:
        if rejected.count((call["name"], call["args"])) >= MOST_REJECTIONS:
            return f"it repeated a call to {call['name']} that was rejected {MOST_REJECTIONS} times"
    return None


def _with_fresh_ids(reply: AIMessage, messages: list[BaseMessage]) -> AIMessage:
    """Results and edits find their call by its id, and some providers number every turn from 0."""
    used = {call["id"] for m in messages if isinstance(m, AIMessage) for call in m.tool_calls}
    for call in reply.tool_calls:
        if not call["id"] or call["id"] in used:
            call["id"] = f"call_{uuid.uuid4().hex[:16]}"
        used.add(call["id"])
    if any(reply.id == message.id for message in messages):
        reply.id = str(uuid.uuid4())  # or it would replace that message
    return reply


def _stopped(turn: Turn, why: str) -> AIMessage:
    lead = turn.say(
        "模型已被停止，没有再执行任何操作：", "The model was stopped, and nothing more ran: "
    )
    return AIMessage(f"{lead}{why}.")
