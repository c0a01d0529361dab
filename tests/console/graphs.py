"""Graphs as other people write them, for looking at the console. The message is the script."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

from deepagents import create_deep_agent
from langchain.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel, Field
from theirs import Scripted, effect
from typing_extensions import TypedDict


class Line(BaseModel):
    item: str = Field(title="What was bought")
    count: Annotated[int, Field(ge=1)] = 1


class Order(TypedDict):
    customer: str
    total: float
    lines: list[Line]


class Invoice(Order, total=False):
    receipt: str


def pay(state):
    if state["total"] < 0:
        raise ValueError("A total cannot be negative.")
    effect("pay", state["total"])
    return {"receipt": f"R-{state['total']:g}"}


_invoice = StateGraph(Invoice, input_schema=Order).add_node(pay).add_edge(START, "pay")
invoice = _invoice.compile(interrupt_before=["pay"])

SIZES = [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]


class Booking(BaseModel):
    day: date = Field(title="Day of arrival", description="Not before March.")
    size: str = Field("s", title="Room size", json_schema_extra={"oneOf": SIZES})
    extras: list[Literal["cot", "dog", "view"]] = Field(title="Extras")
    lines: list[Line] = Field([], title="Purchases")


def book(state):
    booking = Booking.model_validate(interrupt("Book a room", response_schema=Booking))
    if booking.day.month < 3:
        raise ValueError("Closed in winter.")
    effect("book", booking.model_dump(mode="json"))
    return {}


hotel = StateGraph(MessagesState).add_node(book).add_edge(START, "book").compile()


def triage(state):
    config = dict.fromkeys(["allow_accept", "allow_edit", "allow_ignore"], True)
    request = {
        "action": "write_email",
        "args": {"to": "li@example.com", "subject": "Hi", "body": "-"},
    }
    about = "# From Li\n\n**Subject**: [pay here](http://example.com/x)\n\n5. one\n9. two"
    effect(
        "triage", interrupt([{"action_request": request, "config": config, "description": about}])
    )
    return {}


assistant = StateGraph(MessagesState).add_node(triage).add_edge(START, "triage").compile()


@tool
def run(command: str):
    """Runs a shell command."""
    effect("run", command)
    return "exit 0"


@dataclass
class Context:
    env: str = "test"
    api_key: str = ""


coder = create_deep_agent(
    Scripted(),
    [run],
    context_schema=Context,
    interrupt_on=dict.fromkeys(["run", "edit_file", "write_file"], True),
)
