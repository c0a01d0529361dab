"""A scripted OpenAI-compatible provider. It streams, and is as strict as the real ones."""

import json
import threading
import uuid
from dataclasses import dataclass

KEY = "sk-test-0123456789abcdef"
THOUGHT = "Let me think."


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
    def __init__(self):
        self.script()

    def script(self, *turns):
        """Each turn is a part or a list of them: text, a `call`, or an `Event` to wait for.

        A turn may also be a `Failure`. Once the script is over, the model says "Done."
        """
        self.turns, self.requests = list(turns), []

    @property
    def heard(self):
        """The tool results in the last request."""
        return [m["content"] for m in self.requests[-1]["messages"] if m["role"] == "tool"]

    def __call__(self, request):
        self.requests.append(request.body)
        turn = self._objection(request) or (self.turns.pop(0) if self.turns else "Done.")
        if isinstance(turn, Failure):
            request.reply({"error": {"message": turn.message}}, turn.status)
        elif request.body.get("stream"):
            _stream(request, turn if isinstance(turn, list) else [turn])
        else:
            _whole(request, turn if isinstance(turn, list) else [turn])

    def _objection(self, request):
        if (given := request.headers["Authorization"]) != f"Bearer {KEY}":
            return Failure(401, f"Incorrect API key provided: {given}")
        if quirk := _quirk(request.body):
            return Failure(400, quirk)
        unanswered = set()
        for message in [*request.body["messages"], {"role": "end"}]:
            if message["role"] == "tool":
                if message["tool_call_id"] not in unanswered:
                    return Failure(400, "A tool message must answer a call just before it.")
                unanswered.remove(message["tool_call_id"])
            elif unanswered:
                return Failure(400, f"These tool calls have no result: {unanswered}")
            else:
                unanswered = {proposed["id"] for proposed in message.get("tool_calls") or []}
        return None


def _thinks(body):
    told_not_to = body.get("thinking") == {"type": "disabled"}
    return "kimi-k3" in body["model"] or (
        body["model"].startswith(("kimi", "deepseek")) and not told_not_to
    )


def _quirk(body):
    """What each provider's documentation says that it refuses."""
    model = body["model"]
    if "thinking" in body and (model.startswith("gpt") or "kimi-k3" in model):
        return "Unrecognized request argument supplied: thinking"
    if model.startswith("gpt-6") != (body.get("reasoning_effort") == "none"):
        return "reasoning_effort must be none with tools here, and is unknown to other models"
    if model.startswith("kimi") and "temperature" in body:
        return "invalid temperature"
    if _thinks(body) and body.get("tool_choice") not in (None, "auto"):
        return "tool_choice is incompatible with thinking enabled"
    earlier = [message for message in body["messages"] if message.get("tool_calls")]
    if _thinks(body) and any(message.get("reasoning_content") != THOUGHT for message in earlier):
        return "thinking is enabled but reasoning_content is missing in an assistant tool call"
    return None


def _tool_call(part):
    function = {"name": part["name"], "arguments": part["arguments"]}
    call_id = part.get("id", f"call_{uuid.uuid4().hex[:12]}")
    return {"id": call_id, "type": "function", "function": function}


def _completion(request, kind, choice):
    model = request.body["model"]
    return {"id": "chat-1", "object": kind, "model": model, "choices": [{"index": 0, **choice}]}


def _whole(request, parts):
    message = {
        "role": "assistant",
        "content": "".join(part for part in parts if isinstance(part, str)),
        "tool_calls": [_tool_call(part) for part in parts if isinstance(part, dict)],
    }
    if _thinks(request.body):
        message["reasoning_content"] = THOUGHT
    choice = {"message": message, "finish_reason": "stop"}
    request.reply(_completion(request, "chat.completion", choice))


def _stream(request, parts):
    def send(delta, finish=None):
        choice = {"delta": delta, "finish_reason": finish}
        chunk = _completion(request, "chat.completion.chunk", choice)
        request.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    request.start(200, "text/event-stream")
    send({"role": "assistant", "content": ""})
    for piece in THOUGHT.partition(" ") if _thinks(request.body) else ():
        send({"reasoning_content": piece})
    calls = 0
    for part in parts:
        if isinstance(part, threading.Event):
            assert part.wait(60)
        elif isinstance(part, str):
            send({"content": part})
        else:
            send({"tool_calls": [{"index": calls, **_tool_call(part)}]})
            calls += 1
    reasons = [part["finish"] for part in parts if isinstance(part, dict) and "finish" in part]
    send({}, *(reasons or ["tool_calls" if calls else "stop"]))
    request.wfile.write(b"data: [DONE]\n\n")
