"""Changing the calls in an agent's message, in every place where a provider keeps them."""

import json
from collections.abc import Mapping
from typing import Any

from signoff.reviews.decisions import identical
from signoff.reviews.json_values import Json


def with_args(turn: Json, args: Mapping[str, Json]) -> Json:
    """Return the message with new arguments for the calls that have these ids."""
    calls = [call | {"args": args.get(call["id"], call["args"])} for call in turn["tool_calls"]]
    return with_calls(turn, calls)


def with_calls(turn: Json, calls: list[Json]) -> Json:
    """Return the message with these calls. Their copies in its content and extras follow suit."""
    old = {call.get("id"): call for call in turn.get("tool_calls") or ()}
    new = {call.get("id"): call for call in calls}

    def agreeing(copies: list[Any]) -> list[Any]:
        return [
            _updated_copy(copy, new[key])
            if key in old and not identical(old[key], new[key])
            else copy
            for copy in copies
            if (key := _call_id(copy)) not in old or key in new
        ]

    changed = turn | {"tool_calls": calls}
    if isinstance(turn.get("content"), list):
        gone = old.keys() - new.keys()
        changed["content"] = agreeing(_without_reasoning_for(gone, turn["content"]))
    extras = dict(turn.get("additional_kwargs") or {})
    if isinstance(extras.get("tool_calls"), list):
        extras["tool_calls"] = agreeing(extras["tool_calls"])
    if not identical(list(old.values()), calls):
        extras.pop("function_call", None)  # Gemini's copy of one call, which has no id
    if list(old)[:1] != list(new)[:1]:
        extras.pop("extra_content", None)  # Gemini's signature of the first call
    if turn.get("additional_kwargs"):
        changed["additional_kwargs"] = extras
    if turn.get("tool_call_chunks"):
        changed["tool_call_chunks"] = agreeing(turn["tool_call_chunks"])
    return changed


def only_calls(turn: Json, calls: list[Json]) -> Json:
    """A message with these of the turn's calls and the reasoning that led to them, and no text."""
    blocks = turn["content"] if isinstance(turn.get("content"), list) else []
    ids = {call.get("id") for call in turn["tool_calls"]}
    led = _ids_after_reasoning(blocks)
    kept = [block for n, block in enumerate(blocks) if led.get(n, _call_id(block)) in ids]
    if any(key not in ids for key in led.values()):
        kept = list(map(_without_item_id, kept))
    changed = with_calls(turn | {"content": kept}, calls)
    return changed | {"content": changed["content"] or ""}


def copies_of_calls(turn: Json) -> list[Any]:
    """The blocks of a message's content that repeat one of its calls."""
    ids = {call.get("id") for call in turn.get("tool_calls") or ()}
    blocks = turn["content"] if isinstance(turn.get("content"), list) else []
    return [block for block in blocks if _call_id(block) in ids]


def _without_reasoning_for(gone: set[Any], blocks: list[Any]) -> list[Any]:
    """Drop the reasoning blocks that led to the removed calls.

    OpenAI refuses reasoning without the next item, and an item's id without its reasoning.
    """
    dropped = {n for n, key in _ids_after_reasoning(blocks).items() if key in gone}
    kept = [block for n, block in enumerate(blocks) if n not in dropped]
    return list(map(_without_item_id, kept)) if dropped else kept


def _ids_after_reasoning(blocks: list[Any]) -> dict[int, str]:
    """Map the position of each of OpenAI's reasoning blocks to the id of what follows it."""
    led, following = {}, ""
    for n, key in reversed(list(enumerate(map(_call_id, blocks)))):
        if key.startswith("rs_"):
            led[n] = following
        else:
            following = key
    return led


def _without_item_id(block: Any) -> Any:
    """A call without the id of its item, in OpenAI's form or LangChain's."""
    match block:
        case {"type": "function_call"}:
            return {key: value for key, value in block.items() if key != "id"}
        case {"type": "tool_call", "extras": dict(extras)}:
            return block | {"extras": {k: v for k, v in extras.items() if k != "item_id"}}
    return block


def _call_id(copy: Any) -> str:
    return str(copy.get("call_id") or copy.get("id") or "") if isinstance(copy, dict) else ""


def _updated_copy(copy: Json, call: Json) -> Json:
    """Update a provider's copy of a call to the call's name and arguments.

    Anthropic and Bedrock say `input`, OpenAI `arguments`, and LangChain `args`.
    """
    restated = {key: value for key, value in copy.items() if key != "partial_json"}
    if isinstance(copy.get("function"), dict):
        restated["function"] = _updated_copy(copy["function"], call)
    for key in copy.keys() & {"input", "arguments", "args"}:
        as_text = isinstance(copy[key], str)
        restated[key] = json.dumps(call["args"], ensure_ascii=False) if as_text else call["args"]
    return restated | dict.fromkeys(copy.keys() & {"name"}, call["name"])
