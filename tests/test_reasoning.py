"""Whatever a provider asks to have sent back is sent back, whatever became of the calls."""

import json
import os

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.graph import MessagesState, StateGraph

from graphs.models import ConfiguredModel
from graphs.tools.records import query_data
from graphs.weather import weather
from signoff import Approve, BlockingDesk, Edit, Reject
from signoff.reviews import call_edits
from signoff.reviews.messages import read_messages
from tests.support import stack, web
from tests.support.apis import Apis, addresses
from tests.support.model import KEY, SIGNATURE, THOUGHT, UNSIGNED, Model, answer, call, mail
from tests.support.talk import ask, paused, user

# What each model must find in the request after its own turn.
WANTED = {
    "openai:gpt-6-luna": SIGNATURE,
    "openai:gpt-6.1-sol": SIGNATURE,
    "openai:gpt-5.6-luna": SIGNATURE,
    "openai:gpt-4o": "",
    "openai:gemini-3.8-flash": SIGNATURE,
    "openai:google/gemini-3.8-flash": SIGNATURE,
    "openai:qwen3.8-flash": THOUGHT,
    "openai:kimi-k3": THOUGHT,
    "deepseek:deepseek-flash": THOUGHT,
    "moonshot:kimi-k2.6": THOUGHT,
}
FAMILIES = ["openai:gpt-6-luna", "openai:gemini-3.8-flash", "deepseek:deepseek-flash"]
ONE, TWO, HI = call("query_data", sql="SELECT 1"), call("query_data", sql="SELECT 2"), "hi"

# A server streams that way to clients of its event protocol.
pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated. Use `astream")


def keys(url):
    names = ("OPENAI", "DEEPSEEK", "MOONSHOT")
    return {f"{n}_API_KEY": KEY for n in names} | {f"{n}_BASE_URL": url for n in names}


@pytest.fixture(scope="module")
def provider():
    model = Model()
    with web.serve(model) as url:
        yield model, url


@pytest.fixture
def scripted(provider):
    os.environ.update(keys(provider[1]))
    return provider[0]


async def turn(spec, messages, how="v2"):
    """The model's reply, whole or by either of LangChain's ways to stream. A call is demanded."""
    os.environ["SIGNOFF_MODEL"] = spec
    bound = ConfiguredModel(graph="office", usual="openai").bind_tools(
        [query_data], tool_choice="any"
    )
    if how == "whole":
        return await bound.ainvoke(messages)
    if how == "v2":
        return [event async for event in bound.astream_events(messages)][-1]["data"]["output"]

    async def llm(state):
        return {"messages": await bound.ainvoke(state["messages"])}

    graph = StateGraph(MessagesState).add_node(llm).set_entry_point("llm").compile()
    run = await graph.astream_events({"messages": messages}, version="v3")
    return (await run.output())["messages"][-1]


def answered(*replies):
    conversation = [HumanMessage(HI)]
    for reply in replies:
        conversation += [reply, *(ToolMessage("1", tool_call_id=c["id"]) for c in reply.tool_calls)]
    return conversation


@pytest.mark.parametrize("how", ["whole", "v2", "v3"])
@pytest.mark.parametrize("spec", WANTED)
async def test_each_provider_takes_the_turn_after_its_calls(scripted, spec, how):
    scripted.script([ONE, TWO], "Two.")
    first = await turn(spec, answered(), how)
    last = await turn(spec, answered(first), how)

    shown = read_messages([first.model_dump(), last.model_dump()])
    assert [message.text for message in shown] == ["", "Two."]
    assert [proposed.args["sql"] for proposed in shown[0].calls] == ["SELECT 1", "SELECT 2"]
    assert (scripted.heard, len(scripted.requests)) == (["1", "1"], 2)
    assert WANTED[spec] in json.dumps(scripted.requests[1])
    assert bool(scripted.requests[1].get("stream")) == (how != "whole")
    assert (scripted.requests[1].get("tool_choice") == "required") == ("gpt" in spec)


@pytest.mark.parametrize("how", ["v2", "v3"])
@pytest.mark.parametrize("lead", [[], ["Looking."]])
@pytest.mark.parametrize("runs", [0, 1])
@pytest.mark.parametrize("spec", FAMILIES)
async def test_a_turn_of_which_only_one_call_runs(scripted, spec, runs, lead, how):
    scripted.script([*lead, ONE, TWO])
    whole = (await turn(spec, answered(), how)).model_dump()
    running, settled = whole["tool_calls"][runs], whole["tool_calls"][1 - runs]
    parts = call_edits.with_calls(whole, [settled]), call_edits.only_calls(whole, [running])

    reply = await turn(spec, answered(*(AIMessage(**part) for part in parts)))

    assert (reply.text, WANTED[spec] in json.dumps(scripted.requests[1])) == ("Done.", True)


@pytest.mark.parametrize("after", [*FAMILIES, "moonshot:kimi-k3"])
@pytest.mark.parametrize("before", ["openai:gpt-4o", "openai:gpt-6-luna"])
async def test_a_thread_goes_on_with_another_model(scripted, before, after):
    scripted.script(["Looking.", ONE])
    assert (await turn(after, answered(await turn(before, answered())))).text == "Done."


@pytest.mark.parametrize("finish", ["length", "content_filter", None])
async def test_a_call_cut_off_on_the_responses_api_is_asked_for_again(scripted, finish):
    scripted.script(ONE | {"arguments": ONE["arguments"][:-4], "finish": finish}, TWO)
    reply = await turn("openai:gpt-6-luna", answered())
    assert [proposed["args"] for proposed in reply.tool_calls] == [{"sql": "SELECT 2"}]


@pytest.mark.parametrize("spec", FAMILIES)
async def test_a_turn_from_which_an_early_answer_was_dropped(scripted, spec):
    os.environ["SIGNOFF_MODEL"] = spec
    scripted.script([answer(punny_response="made up"), call("get_user_location")])
    kept = (await weather.ainvoke(user(HI)))["messages"][-1]

    assert (await turn(spec, answered(kept))).text == "Done."
    assert "made up" not in json.dumps(scripted.requests[1])


@pytest.mark.parametrize("decision", [Approve(), Edit(to="lisi@example.com"), Reject("no")])
async def test_a_decision_leaves_the_reasoning_in_the_turn(desk, model, office, decision):
    model.script(mail())
    outcome = await desk.decide(await ask(desk, office), decision)

    sent = json.dumps(model.requests[-1])
    assert (outcome.messages[-1].text, UNSIGNED in sent) == ("Done.", False)
    assert {"office": SIGNATURE, "office_per_call": THOUGHT}[office] in sent


@pytest.mark.slow
@pytest.mark.long
def test_the_reasoning_outlasts_a_restart(tmp_path):
    model, folder = Model(), stack.project(tmp_path)
    graphs = dict(zip(("office", "office_per_call", "research_approve"), FAMILIES, strict=True))
    chosen = {f"SIGNOFF_MODEL_{graph.upper()}": spec for graph, spec in graphs.items()}
    waiting = []
    with web.serve(Apis(model)) as url:
        env = addresses(url) | keys(url) | chosen
        with stack.up(folder, "--no-console", **env) as running:
            for graph in graphs:
                searches = graph == "research_approve"
                edit = Edit(query="b") if searches else Edit(to="lisi@example.com")
                for decision in [Approve(), edit] + [Reject("no")] * (not searches):
                    model.script(call("google_serper", query="a") if searches else mail())
                    waiting.append((paused(running, graph), decision))
        with stack.up(folder, "--no-console", **env) as again, BlockingDesk(again.url) as desk:
            for review, decision in waiting:
                assert desk.decide(review, decision).messages[-1].text == "Done."
                assert WANTED[graphs[review.graph]] in json.dumps(model.requests[-1])
