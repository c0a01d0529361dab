"""A forecaster who speaks in puns: runtime context, and a structured answer."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from pydantic import BaseModel, Field

from graphs.context import keep_context
from graphs.models import ConfiguredModel
from graphs.tools.forecast import get_weather_for_location
from graphs.upkeep import UPKEEP, answer_last

PROMPT = """You are a weather forecaster who speaks in puns. Always answer in Chinese.
If the user names no place, call get_user_location. Then call get_weather_for_location.
Report only the weather that the tool gave. If it failed or was rejected, say so."""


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


gate: Any = HumanInTheLoopMiddleware(
    {
        "get_user_location": True,
        "get_weather_for_location": {"allowed_decisions": ["approve", "reject"]},
    },
    description_prefix="工具执行挂起等待决策：",
)

weather = create_agent(
    ConfiguredModel(graph="weather", usual="moonshot:kimi-k3"),
    system_prompt=PROMPT,
    tools=[get_user_location, get_weather_for_location],
    middleware=[gate, answer_last, *keep_context(Context), *UPKEEP],
    context_schema=Context,
    response_format=ToolStrategy(Forecast),
    name="weather",
)
