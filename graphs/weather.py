"""A forecaster who speaks in puns: runtime context, and a structured answer."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRequest,
    ModelResponse,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.messages import AIMessage
from langchain.tools import ToolRuntime, tool
from pydantic import BaseModel, Field

from graphs.context import keep_context
from graphs.models import ConfiguredModel
from graphs.state import State
from graphs.tools.forecast import get_weather_for_location
from graphs.upkeep import UPKEEP, Ask, answer_last

PROMPT = """You are a weather forecaster who speaks in puns. Always answer in Chinese.
If the user names no place, call get_user_location. Then call get_weather_for_location.
Report only the weather that the tool gave. If it failed or was rejected, say so.
Give your final answer by calling Forecast."""


class Context(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    user_id: str = Field(default="1", description='"1" is in Shanghai, and any other in Beijing.')


class Forecast(BaseModel):
    """The final answer. Give it on its own, after the other tools have answered."""

    punny_response: str
    weather_conditions: str | None = None


@tool
def get_user_location(runtime: ToolRuntime[Context, Any]) -> str:
    """Get the city that the user is in."""
    return "Shanghai" if runtime.context.user_id == "1" else "Beijing"  # sample data


@wrap_model_call
async def text_as_forecast(request: ModelRequest[Any], ask: Ask) -> ModelResponse[Any]:
    """A model that cannot be made to call Forecast may answer in plain text."""
    response = await ask(request)
    match response.result:
        case [AIMessage(tool_calls=[]) as reply]:
            return ModelResponse([reply], Forecast(punny_response=reply.text))
    return response


gate: Any = HumanInTheLoopMiddleware(
    {
        "get_user_location": True,
        "get_weather_for_location": {"allowed_decisions": ["approve", "reject"]},
    },
    description_prefix="工具执行挂起等待决策：",
)

weather = create_agent(
    ConfiguredModel(graph="weather", usual="moonshot"),
    system_prompt=PROMPT,
    tools=[get_user_location, get_weather_for_location],
    middleware=[gate, text_as_forecast, answer_last, *keep_context(Context), *UPKEEP],
    state_schema=State,
    context_schema=Context,
    response_format=ToolStrategy(Forecast),
    name="weather",
)
