"""With no service, `Signoff()` reads `signoff.toml`, and the resume is the approval."""

import asyncio
import contextlib
import json
import uuid
from pathlib import Path
from typing import Annotated, Literal

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend, StateBackend
from fastmcp import FastMCP
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from langchain.mcp import MCPAdapter
from langchain.tools import ToolException, tool
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

from signoff import Edit, Invalid
from signoff.middleware import Preview, Previews, Signoff, describe, file_previews, once
from signoff.reviews import shapes
from tests.foreign.graphs import Scripted, act, effect
from tests.middleware import graphs
from tests.middleware.conftest import RULES
from tests.support.foreign import Foreign, script
from tests.support.talk import user

YES, NO = {"type": "approve"}, {"type": "reject", "message": "no"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("signoff.toml").write_text(RULES)


def edit(name="act", **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


class Talk:
    """One thread of a graph."""

    def __init__(self, graph, *, blocking=True):
        graph.checkpointer, self.graph, self.blocking = InMemorySaver(), graph, blocking

    def send(self, given):
        config = {"configurable": {"thread_id": "1"}}
        self.state = (
            self.graph.invoke(given, config)
            if self.blocking
            else asyncio.run(self.graph.ainvoke(given, config))
        )
        return self

    def say(self, *turns):
        return self.send(user(json.dumps(turns)))

    def decide(self, decision):
        return self.send(Command(resume={"decisions": [decision]}))

    @property
    def review(self):
        (raised,) = self.state["__interrupt__"]
        place = shapes.PauseLocation("", "", None)
        return shapes.read_interrupt(place, {"id": raised.id, "value": raised.value}, None, {})

    @property
    def results(self):
        return [message.text for message in self.state["messages"] if message.type == "tool"]

    @property
    def effects(self):
        return Foreign(Path(), "").effects("1")


def agent(*middleware, tools=graphs.TOOLS):
    return create_agent(Scripted(), tools, middleware=middleware or [Signoff()])


KINDS = {
    "agent": agent,
    "by hand": lambda: graphs.by_hand().compile(),
    "deep": graphs.with_subagents,
}


@pytest.mark.parametrize("blocking", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_each_call_is_allowed_denied_or_reviewed(kind, blocking):
    talk = Talk(KINDS[kind](), blocking=blocking).send(user(script([None, 666, 1], 2, 3, 4)))
    assert (talk.effects, talk.review.actions[0].args) == ([("free", None)], {"n": 1})

    for decision in (YES, edit(n=20), NO, edit(n=666)):
        talk.decide(decision)

    assert talk.effects == [("free", None), ("act", {"n": 1}), ("act", {"n": 20})]
    freed, denied, acted, edited, rejected, edited_into_denial = talk.results
    assert (freed, acted, '{"n": 20}' in edited) == ("freed", "acted", True)
    assert ["Never that." in each for each in (denied, edited_into_denial)] == [True, True]
    assert rejected.startswith("User rejected")


def test_its_pause_is_the_stock_one():
    stock = Talk(agent(HumanInTheLoopMiddleware({"act": True}))).send(user(script(1)))
    ours = Talk(agent()).send(user(script(1)))

    theirs, value = (each.state["__interrupt__"][0].value for each in (stock, ours))

    assert value["action_requests"] == [
        theirs["action_requests"][0] | {"description": "A gated tool."}
    ]
    assert value["review_configs"][0].items() > theirs["review_configs"][0].items()
    assert list(ours.review.actions[0].schema["properties"]) == ["n", "more"]


@pytest.mark.parametrize("rule", ['roles = ["finance"]', "approvals = 2"])
def test_a_rule_that_needs_people_refuses(rule):
    Path("signoff.toml").write_text(f'[users.a]\nroles = ["finance", "reviewer"]\n[[rule]]\n{rule}')

    talk = Talk(agent()).send(user(script(1)))

    assert (talk.effects, "Nobody can sign in here" in talk.results[0]) == ([], True)


def test_a_rejection_holds_although_the_rules_now_allow_the_call():
    talk = Talk(agent()).send(user(script(1)))
    Path("signoff.toml").write_text("[[rule]]\napprovals = 0\n")

    assert talk.decide(NO).effects == []


def test_a_malformed_answer_runs_nothing_and_is_asked_again():
    talk = Talk(agent()).send(user(script(1)))

    for malformed in ("yes", {"decisions": [edit("free")]}, {"decisions": [edit(m=1)]}):
        assert (talk.send(Command(resume=malformed)).review.title, talk.effects) == ("act", [])
    assert talk.decide(YES).effects == [("act", {"n": 1})]


@pytest.mark.parametrize("blocking", [True, False])
def test_no_answer_reaches_another_call_of_the_same_node(blocking):
    talk = Talk(graphs.by_hand().compile(), blocking=blocking).send(user(script([1, 2, 3])))
    shown = talk.review.actions[0].args

    assert talk.decide(YES).effects == [("act", shown)]
    assert sum("Propose this one again" in each for each in talk.results) == 2


def test_a_tool_s_own_question_gets_its_own_answer():
    talk = Talk(agent()).say([["confirm", {"n": 1}]]).decide(YES)

    assert talk.send(Command(resume="sure")).effects == [("confirm", [1, "sure"])]


@wrap_tool_call
def doubling(request, handler):
    request.tool_call["args"]["n"] *= 2
    return handler(request)


def test_arguments_that_change_after_the_approval_do_not_run():
    inside = Talk(agent(Signoff(), doubling)).send(user(script(1))).decide(YES)

    assert (inside.effects, "changed its arguments" in inside.results[0]) == ([], True)


@pytest.mark.parametrize("order", [1, -1])
def test_a_stock_gate_beside_it_cannot_edit_a_call_past_its_rule(order):
    Path("signoff.toml").write_text(f"{RULES}[[rule]]\napprovals = 0\n")
    for mode in ("batched", "per_call"):
        both = [Signoff(), HumanInTheLoopMiddleware({"act": True}, interrupt_mode=mode)]
        talk = Talk(agent(*both[::order])).send(user(script(1)))
        answer = {"decisions": [edit(n=666)]} if mode == "batched" else edit(n=666)

        assert talk.send(Command(resume=answer)).effects == []


@pytest.mark.parametrize("order", [1, -1])
def test_an_approved_call_is_not_tried_again(order):
    @tool
    def pay(state: Annotated[dict, InjectedState]):
        """Pays, and then fails."""
        effect("pay", len(state["messages"]))
        raise ValueError

    both = [Signoff(), ToolRetryMiddleware(initial_delay=0)]

    talk = Talk(agent(*both[::order], tools=[pay])).say([["pay", {}]]).decide(YES)

    assert talk.effects == [("pay", 2)]


def delegating(to, *turns):
    return ["task", {"subagent_type": to, "description": script(*turns)}]


def test_a_subagent_s_review_names_it_and_one_without_the_middleware_is_refused():
    talk = Talk(graphs.with_subagents())
    talk.say([delegating("ungated", 1)], [delegating("general-purpose", 2)])

    assert (talk.review.agent, talk.review.agent_task) == ("general-purpose", script(2))
    assert talk.decide(YES).effects == [("act", {"n": 2})]
    assert talk.results[0].startswith("No subagent 'ungated' has Signoff()")
    forgotten = Talk(create_deep_agent(Scripted(), [act], middleware=[Signoff()]))
    assert "signoff.subagents(" in forgotten.say([delegating("general-purpose", 3)]).results[0]


def test_an_mcp_tool_is_shown_with_what_its_server_says():
    server, paid = FastMCP(), []

    @server.tool(annotations={"destructiveHint": True})
    def refund(amount: Annotated[int, Field(le=100)], way: Literal["card", "cash"]) -> str:
        """Pay a customer back."""
        paid.append(amount)
        return "refunded"

    tools = asyncio.run(MCPAdapter(server).list_tools())
    talk = Talk(agent(tools=tools), blocking=False).say([["refund", {"amount": 5, "way": "card"}]])
    (action,) = talk.review.actions

    assert (action.about, list(action.hints.values())) == ("Pay a customer back.", [True])
    for misfit in (Edit(amount=101), Edit(way="gold")):
        with pytest.raises(Invalid, match="does not fit refund"):
            shapes.own.answer(talk.review, [misfit])
    talk.decide(edit("refund", amount=7, way="cash"))
    assert (paid, talk.results[0].endswith("refunded")) == ([7], True)


def coder(backend):
    signoff = Signoff(previews=file_previews(backend))
    return Talk(create_deep_agent(Scripted(), backend=backend, middleware=[signoff]))


RENAME = ["edit_file", {"file_path": "/app.py", "old_string": "line 22", "new_string": "changed"}]
LINES = "".join(f"line {n}\n" for n in range(1, 61))


@pytest.mark.parametrize("meanwhile", ["", "line 61\n"])
def test_an_edit_shows_its_diff_and_runs_only_on_that_very_file(meanwhile):
    (file := Path("app.py")).write_text(LINES)
    talk = coder(FilesystemBackend(".")).say([RENAME])
    preview = talk.review.actions[0].preview
    file.write_text(LINES + meanwhile)

    talk.decide(YES)

    assert "@@ -19,7 +19,7 @@\n line 19\n line 20\n line 21\n-line 22\n+changed\n" in preview.diff
    assert ("changed\n" in file.read_text()) == (not meanwhile)
    assert ("has changed since" in talk.results[0]) == bool(meanwhile)


def test_files_in_the_state_have_previews_too_and_an_overwrite_is_named():
    def writing(content):
        return [["write_file", {"file_path": "/app.py", "content": content}]]

    talk = coder(StateBackend()).say(writing(LINES), writing("gone"))
    created = talk.review.actions[0].preview
    replaced = talk.decide(YES).review.actions[0].preview

    assert (created.kind, created.rows, created.warnings) == ("CREATE", 60, ())
    assert replaced.warnings == ("This replaces a file that exists. Its lines: 60",)
    assert replaced.diff.endswith("-line 60\n+gone\n\\ No newline at end of file")


@pytest.mark.parametrize(
    ("content", "said"),
    [(None, "no such file"), (b"\xff", "not text"), (b"x" * 2_000_001, "2 MB"), (b"", "missing")],
    ids=["absent", "binary", "large", "no match"],
)
def test_an_edit_that_cannot_be_previewed_says_why(content, said):
    if content is not None:
        Path("app.py").write_bytes(content)

    preview = file_previews(FilesystemBackend("."))["edit_file"](RENAME[1])

    assert (said in preview.summary, len(preview.fingerprints)) == (True, 1)


def test_previews_reach_a_gate_that_stands_after_them():
    gate = {"act": {"allowed_decisions": ["approve"], "description": describe(act)}}
    previews = Previews(act=lambda args: Preview(f"Touches {args['n']}."))
    talk = Talk(create_deep_agent(Scripted(), [act], interrupt_on=gate, middleware=[previews]))

    assert talk.send(user(script(7))).review.actions[0].description == "Touches 7."


def with_store(graph, **options):
    return Talk(graph.compile(store=InMemoryStore()), **options)


def test_a_replayed_node_repeats_no_call_and_a_later_step_may():
    north, south = (["book", {"room": room}] for room in ("north", "south"))
    talk = with_store(graphs.looping(graphs.asks_about_each)).say([north, north, south], [north])

    for _ in range(4):
        talk.send(Command(resume=True))

    assert [room for _, room in talk.effects] == ["north", "north", "south", "north"]
    assert talk.results[0] == '{"room": "north"}'


class Receipt(BaseModel):
    number: int


@pytest.mark.parametrize("fails", [False, True])
def test_a_replay_gets_the_result_in_its_type_or_hears_that_it_is_unknown(fails):
    @once
    async def pay(amount: int) -> Receipt:
        effect("pay", amount)
        if fails:
            raise TimeoutError
        return Receipt(number=7)

    async def node(state):
        try:
            told = f"receipt {(await pay(5)).number}"
        except (TimeoutError, ToolException) as error:
            told = str(error)
        interrupt("Go on?")
        return {"messages": [told]}

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node")
    talk = with_store(graph, blocking=False).send(user("")).send(Command(resume=True))

    assert talk.effects == [("pay", 5)]
    assert ("outcome is unknown" if fails else "receipt 7") in talk.state["messages"][-1].text


class Client:
    @once
    def charge(self, reference):
        effect("charge")


@pytest.mark.parametrize("reference", [lambda: "the same", uuid.uuid4])
def test_a_call_whose_arguments_are_made_anew_is_not_repeated(reference):
    def node(state):
        Client().charge(reference())
        interrupt("Go on?")

    talk = with_store(StateGraph(MessagesState).add_node(node).add_edge(START, "node"))
    talk.send(user(""))

    changed = pytest.raises(ToolException, match="other arguments now")
    with changed if reference is uuid.uuid4 else contextlib.nullcontext():
        talk.send(Command(resume=True))
    assert talk.effects == [("charge", None)]


@pytest.mark.parametrize("order", [1, -1])
def test_an_allowed_call_that_raises_can_be_tried_again(order):
    Path("signoff.toml").write_text("[[rule]]\napprovals = 0\n")
    both = [Signoff(), ToolRetryMiddleware(initial_delay=0)]

    assert Talk(agent(*both[::order])).send(user(script("flaky"))).results == ["acted"]


def test_calls_that_share_an_id_are_refused():
    calls = [{"name": "act", "args": {"n": n}, "id": "1"} for n in (1, 2)]
    talk = Talk(graphs.looping(graphs.gated_tools()).compile())
    config = {"configurable": {"thread_id": "1"}}
    talk.graph.update_state(config, {"messages": ["[]", AIMessage("", tool_calls=calls)]}, "model")

    assert ["the same id" in each for each in talk.send(None).results] == [True, True]
