"""A rule-based stand-in for a language model, so that everything can be tried without a key.

Only the choice of calls is scripted. The graphs, the pauses and the tools are the real ones.
"""

import asyncio
import json
import re
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable

from graphs.demo import dba, office, research, weather
from graphs.demo.rules import Reply
from graphs.turn import Turn

# Each agent's rules, keyed by a tool that identifies the agent.
_RULES: dict[str, Callable[[Turn], Reply | None]] = {
    "send_email": office.reply,
    "google_serper": research.reply,
    "get_user_location": weather.reply,
    "execute_sql": dba.reply,
}
_SECONDS_PER_TOKEN = 0.01


class DemoModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "demo"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tool_names=[tool.name for tool in tools])

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=_answer(messages, options))])

    async def _astream(
        self, messages: list[BaseMessage], *_: Any, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        answer = await asyncio.to_thread(_answer, messages, options)
        for token in re.findall(r".{1,6}", answer.text, re.DOTALL):
            await asyncio.sleep(_SECONDS_PER_TOKEN)
            yield ChatGenerationChunk(message=AIMessageChunk(content=token))
        calls = [
            tool_call_chunk(
                name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=i
            )
            for i, call in enumerate(answer.tool_calls)
        ]
        last = AIMessageChunk(
            content="", tool_call_chunks=calls, response_metadata=answer.response_metadata
        )
        yield ChatGenerationChunk(message=last)


def _answer(messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
    turn = Turn.of(messages)
    rule = next((_RULES[name] for name in options.get("tool_names", ()) if name in _RULES), None)
    reply = (rule(turn) if rule else None) or _cannot_help(turn)
    return AIMessage(
        turn.say("【演示模型】", "[Demo model] ") + reply.text,
        tool_calls=[
            {"name": name, "args": args, "id": f"call_{uuid.uuid4().hex[:16]}"}
            for name, args in reply.calls
        ],
        response_metadata={"model_name": "demo", "finish_reason": "stop"},
    )


def _cannot_help(turn: Turn) -> Reply:
    return Reply(
        turn.say(
            "我只按固定规则处理几个示例请求，无法处理这个请求。要使用真正的模型，请在 .env 中设置 "
            "OPENAI_API_KEY、DEEPSEEK_API_KEY 或 MOONSHOT_API_KEY，然后重启。",
            "I follow fixed rules for a few example requests, and cannot help with this one. For a "
            "real model, set OPENAI_API_KEY, DEEPSEEK_API_KEY or MOONSHOT_API_KEY in .env, "
            "then restart.",
        )
    )
