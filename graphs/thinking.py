"""`ChatOpenAI` drops `reasoning_content`. A thinking model refuses a resume that lacks it.

LangChain's documentation leaves this to a subclass, and these are the hooks that its own provider
packages override.
"""

from typing import Any

from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI

KEY = "reasoning_content"


class ThinkingChatOpenAI(ChatOpenAI):
    def _create_chat_result(self, response: Any, *args: Any, **kwargs: Any) -> ChatResult:
        result = super()._create_chat_result(response, *args, **kwargs)
        if (thought := getattr(response.choices[0].message, KEY, None)) is not None:
            result.generations[0].message.additional_kwargs[KEY] = thought
        return result

    def _convert_chunk_to_generation_chunk(
        self, chunk: Any, *args: Any, **kwargs: Any
    ) -> ChatGenerationChunk | None:
        converted = super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs)
        match chunk:
            case {"choices": [{"delta": {"reasoning_content": str(thought)}}, *_]} if converted:
                converted.message.additional_kwargs[KEY] = thought
        return converted

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **kwargs)
        for message, sent in zip(input_, payload["messages"], strict=True):
            if KEY in message.additional_kwargs:
                sent[KEY] = message.additional_kwargs[KEY]
        return payload
