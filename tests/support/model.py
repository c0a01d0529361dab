"""A scripted provider with OpenAI's two APIs. It streams, and is as strict as the real ones.

The model's name says whose rules apply.
"""

import json
import re
import threading
import uuid
from dataclasses import dataclass

KEY = "sk-test-0123456789abcdef"
THOUGHT = "Let me think."
SIGNATURE = "c2lnbmVk"
UNSIGNED = "skip_thought_signature_validator"


def call(name, /, **args):
    return {"name": name, "arguments": json.dumps(args)}


def answer(**args):
    return call("Forecast", **args)


def mail(to="zhangsan@example.com", subject="会议邀请", body="周五 15:00\n三楼会议室"):
    return call("send_email", to=to, subject=subject, body=body)


def delete(table, record_id):
    return call("delete_record", table=table, record_id=record_id)


@dataclass
class Failure:
    status: int
    message: str


class Model:
    def __init__(self, *, stores=False):
        """With `stores`, it still has the reasoning of its earlier replies."""
        self.stores = stores
        self.script()

    def script(self, *turns):
        """Each turn is a part or a list of them: text, a `call`, or an `Event` to wait for.

        A turn may also be a `Failure`. Once the script is over, the model says "Done."
        """
        self.turns, self.requests = list(turns), []

    @property
    def heard(self):
        """The tool results in the last request."""
        return [m["content"] for m in _messages(self.requests[-1]) if m["role"] == "tool"]

    def __call__(self, request):
        self.requests.append(request.body)
        turn = self._objection(request) or (self.turns.pop(0) if self.turns else "Done.")
        if isinstance(turn, Failure):
            request.reply({"error": {"message": turn.message}}, turn.status)
            return
        chat = _stream if request.body.get("stream") else _whole
        reply = _respond if request.path.endswith("/responses") else chat
        reply(request, turn if isinstance(turn, list) else [turn])

    def _objection(self, request):
        given = request.headers["Api-Key"] or request.headers["Authorization"]
        if given not in (KEY, f"Bearer {KEY}"):
            return Failure(401, f"Incorrect API key provided: {given}")
        rules = _responses_quirk if request.path.endswith("/responses") else _chat_quirk
        if (quirk := rules(request.body)) and not (self.stores and "not stored" in quirk):
            return Failure(400, quirk)
        unanswered = set()
        for message in [*_messages(request.body), {"role": "end"}]:
            if message["role"] == "tool":
                if message["tool_call_id"] not in unanswered:
                    return Failure(400, "A tool message must answer a call just before it.")
                unanswered.remove(message["tool_call_id"])
            elif unanswered:
                return Failure(400, f"These tool calls have no result: {unanswered}")
            else:
                unanswered = {proposed["id"] for proposed in message.get("tool_calls") or []}
        return None


def _messages(body):
    """The conversation of a request to either API, in the form of Chat Completions."""
    messages = list(body.get("messages", ()))
    for item in body.get("input", ()):
        if item["type"] == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
            messages[-1].setdefault("tool_calls", []).append({"id": item["call_id"]})
        elif item["type"] == "function_call_output":
            result = {"tool_call_id": item["call_id"], "content": item["output"]}
            messages.append({"role": "tool", **result})
        elif item["type"] == "message":
            messages.append(dict(item))
    return messages


def _thinks(body):
    return body["model"].startswith(("kimi", "deepseek", "qwen"))


def _chat_quirk(body):
    """What each provider's documentation says that it refuses."""
    model = body["model"]
    turns = [message for message in body["messages"] if message["role"] == "assistant"]
    calling = [turn for turn in turns if turn.get("tool_calls")]
    if re.match(r"gpt-(5\.6|6)", model) and body.get("tools"):
        return "Function tools with reasoning are not supported here. Use /v1/responses."
    if unknown := body.keys() & {"include", "store", "thinking", "reasoning_effort"}:
        return f"Not every provider and model takes {unknown}"
    if any(isinstance(turn["content"], list) for turn in turns):
        return "An assistant's content must be a string"
    if model.startswith("kimi") and "temperature" in body:
        return "invalid temperature"
    forced = body.get("tool_choice") not in (None, "auto")
    if forced and _thinks(body):
        return "tool_choice is incompatible with thinking enabled"
    must_reason = {"deep": turns, "kimi": calling}.get(model[:4], ())
    if not all(turn.get("reasoning_content") for turn in must_reason):
        return "thinking is enabled but reasoning_content is missing in an assistant message"
    for turn in calling if "gemini" in model else ():
        first = turn["tool_calls"][0]
        given = first.get("extra_content", {}).get("google", {}).get("thought_signature")
        given = given or turn.get("reasoning_details", [{}])[0].get("data")
        if given not in (UNSIGNED, SIGNATURE, SIGNATURE + first["id"]):
            return "Function call is missing a thought_signature, or has another call's"
    return None


def _responses_quirk(body):
    if not body["model"].startswith("gpt-"):
        return "This provider has no Responses API"
    items = body["input"]
    # Here, the items of one reply share the first part of their ids, and the second counts them.
    ids = [item.get("id", "").partition("_")[2] for item in items]
    for n, (item, key) in enumerate(zip(items, ids, strict=True)):
        reply = key.partition("-")[0]
        if item["type"] == "reasoning":
            if item.get("encrypted_content") != SIGNATURE:
                return f"Item {item['id']} not found: it was not stored, or has expired"
            following = items[n + 1 : n + 2]
            if not following or (ids[n + 1] != f"{reply}-1" and following[0]["type"] != "message"):
                return f"Item {item['id']} was provided without its required following item"
        elif key and f"{reply}-0" not in ids[:n]:
            return f"Item {item['id']} was provided without its required reasoning item"
    return None


def _tool_call(part):
    function = {"name": part["name"], "arguments": part["arguments"]}
    call_id = part.get("id", f"call_{uuid.uuid4().hex[:12]}")
    return {"id": call_id, "type": "function", "function": function}


def _deltas(body, parts):
    """The pieces of a reply, and the events to wait for between them."""
    model, calls = body["model"], 0
    for piece in THOUGHT.partition(" ") if _thinks(body) else ():
        yield {"reasoning_content": piece}
    if model.startswith("google/"):  # as OpenRouter names it
        yield {"reasoning_details": [{"type": "reasoning.encrypted", "data": SIGNATURE}]}
    for part in parts:
        if isinstance(part, dict):
            proposed = _tool_call(part)
            if not model.startswith("gemini"):  # which does not number its calls
                proposed["index"] = calls
            elif not calls:
                # Good for this call alone. An id from the script may be replaced, so not by that.
                signature = SIGNATURE + ("" if "id" in part else proposed["id"])
                proposed["extra_content"] = {"google": {"thought_signature": signature}}
            yield {"tool_calls": [proposed]}
            calls += 1
        else:
            yield {"content": part} if isinstance(part, str) else part


def _finish(parts, usual):
    return next((p["finish"] for p in parts if isinstance(p, dict) and "finish" in p), usual)


def _completion(request, kind, choice):
    model = request.body["model"]
    return {"id": "chat-1", "object": kind, "model": model, "choices": [{"index": 0, **choice}]}


def _whole(request, parts):
    message = {"role": "assistant", "content": ""}
    for delta in _deltas(request.body, parts):
        for key, piece in delta.items() if isinstance(delta, dict) else ():
            message[key] = message[key] + piece if key in message else piece
    choice = {"message": message, "finish_reason": "stop"}
    request.reply(_completion(request, "chat.completion", choice))


def _send(request, event):
    request.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


def _stream(request, parts):
    def send(delta, finish=None):
        choice = {"delta": delta, "finish_reason": finish}
        _send(request, _completion(request, "chat.completion.chunk", choice))

    request.start(200, "text/event-stream")
    send({"role": "assistant", "content": ""})
    for delta in _deltas(request.body, parts):
        if isinstance(delta, threading.Event):
            assert delta.wait(60)
        else:
            send(delta)
    send({}, _finish(parts, "tool_calls" if any(isinstance(p, dict) for p in parts) else "stop"))
    request.wfile.write(b"data: [DONE]\n\n")


def _respond(request, parts):
    """A reply of the Responses API: reasoning, and then an item for each part."""
    body, key = request.body, uuid.uuid4().hex[:12]
    items = [{"type": "reasoning", "id": f"rs_{key}-0", "summary": []}]
    if "reasoning.encrypted_content" in body.get("include", ()):
        items[0]["encrypted_content"] = SIGNATURE
    response = {"id": f"resp_{key}", "object": "response", "model": body["model"], "output": items}

    def send(kind, **event):
        if body.get("stream"):
            _send(request, {"type": f"response.{kind}", "output_index": len(items) - 1, **event})

    if body.get("stream"):
        request.start(200, "text/event-stream")
    send("created", response=response | {"status": "in_progress", "output": []})
    send("output_item.added", item=items[0])
    send("output_item.done", item=items[0])
    for part in parts:
        if isinstance(part, threading.Event):
            assert part.wait(60)
        elif isinstance(part, str):
            text = {"type": "output_text", "text": part, "annotations": []}
            item = {"type": "message", "id": f"msg_{key}-{len(items)}", "role": "assistant"}
            items.append(item | {"content": [text]})
            send("output_text.delta", item_id=item["id"], content_index=0, delta=part)
            send("output_text.done", item_id=item["id"], content_index=0, text=part)
        else:
            proposed = _tool_call(part)
            item = {"type": "function_call", "id": f"fc_{key}-{len(items)}"}
            items.append(item | {"call_id": proposed["id"], **proposed["function"]})
            send("output_item.added", item=items[-1] | {"arguments": ""})
            send("function_call_arguments.delta", item_id=item["id"], delta=part["arguments"])
    finish = _finish(parts, "stop")
    response["status"] = "completed" if finish == "stop" else "incomplete"
    if finish != "stop":
        reason = "max_output_tokens" if finish == "length" else finish
        response["incomplete_details"] = {"reason": reason}
    if finish:
        send(response["status"], response=response)
    if not body.get("stream"):
        request.reply(response)
