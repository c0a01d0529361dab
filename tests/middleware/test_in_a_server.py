"""Behind the gate, `Signoff()` goes by the ledger alone."""

import asyncio
import json
import subprocess
import sys
import uuid

import pytest

from signoff import Approve, Edit, Invalid, Refused, Reject, Respond
from tests.middleware.conftest import RULES, example
from tests.support import stack, web
from tests.support.foreign import script
from tests.support.model import KEY, Model, call
from tests.support.talk import ask, run, user
from tests.support.team import TWO_DBAS, reply
from tests.test_docs import examples

YES = {"decisions": [{"type": "approve"}]}


def acts(team, of):
    return [value["n"] for what, value in team.effects(of) if what == "act"]


def delegating(*scripts):
    """One turn, which gives a subagent each."""
    return json.dumps([[["task", {"subagent_type": "helper", "description": s}] for s in scripts]])


async def until(check):
    return await asyncio.to_thread(stack.eventually, check)


async def test_an_allowed_call_runs_in_the_requester_s_stream_and_a_denied_one_does_not(team, sdks):
    team.configure(RULES)
    thread = str(uuid.uuid4())

    stream = sdks["asker"].runs.stream(
        thread, "gated", input=user(script(None, 666)), if_not_exists="create"
    )
    last = [part.data async for part in stream][-1]

    freed, denied = (m["content"] for m in last["messages"] if m["type"] == "tool")
    assert (freed, "denied by a rule with reason: Never that." in denied) == ("freed", True)
    assert (team.steps(thread), len(await sdks["asker"].runs.list(thread))) == (["free"], 1)
    assert [(e.by, e.kind, e.requester, e.actions[0].name) for e in team.trail(thread)] == [
        ("rule 2", "standing approval", "asker", "free"),
        ("rule 1", "denial", "asker", "act"),
    ]
    events = await sdks["asker"].http.get(f"/signoff/v1/events?thread_id={thread}")
    assert [each["type"] for each in events["items"]] == ["call.allowed", "call.denied"]


@pytest.mark.parametrize(
    ("graph", "task"),
    [
        ("gated", script(1, 2, 3, 4)),
        ("gated", script([1, 2, 3, 4, None])),
        ("gated_by_hand", script([1, 2, 3, 4, None])),
        ("deep", delegating(script([1, 2]), script(3, 4))),
    ],
    ids=["in a row", "side by side", "in one node", "in subagents"],
)
async def test_each_decision_reaches_just_its_call(team, desks, graph, task):
    team.configure(RULES)
    decisions = {1: Edit(n=10), 2: Reject("no"), 3: Approve(), 4: Respond("done by hand")}
    thread = await run(desks["asker"], graph, task)
    waiting = thread.reviews

    while waiting:
        decision = decisions.pop(waiting[0].actions[0].args["n"])
        waiting = (await desks["reviewer"].decide(waiting[0], decision)).waiting

    assert (sorted(acts(team, thread.id)), decisions) == ([3, 10], {})
    assert team.steps(thread.id).count("free") == ("free" in task)
    assert (await desks["asker"].thread(thread.id)).messages[-1].role == "agent"
    await asyncio.to_thread(team.story, thread.id)
    decided = team.trail(thread.id, kind="decision")
    assert [(e.unknown, e.stopped) for e in decided] == [(False, False)] * 4
    assert team.trail(thread.id, kind="unapproved") == []


@pytest.mark.parametrize("graph", ["with_own_message", "with_one_id"])
async def test_a_call_is_known_again_and_told_from_a_later_one_with_its_id(team, desks, graph):
    team.configure(f'{RULES}[[rule]]\ntool = "act"\n')
    first = await ask(desks["asker"], graph, script(1, None, 1))

    (second,) = (await desks["reviewer"].decide(first, Approve())).waiting
    await desks["reviewer"].decide(second, Reject())

    await asyncio.to_thread(team.story, first)
    assert (team.steps(first), team.trail(first, kind="unapproved")) == (["act", "free"], [])


async def test_a_new_message_closes_a_call_as_not_run_and_raises_no_alarm(team, desks):
    team.configure('[[rule]]\ntool = "act"\n')
    first = await ask(desks["asker"], "gated_by_hand", script([1, 2]))
    await desks["reviewer"].decide(first, Approve())

    thread = await run(desks["asker"], "gated_by_hand", "[]", thread_id=first.thread_id)

    assert sorted(each.status for each in thread.messages if each.call) == ["failed", "withdrawn"]
    assert [each async for each in desks["reviewer"].attention()] == []


async def test_two_people_approve_a_subagent_s_call_by_its_name(team, desks, sdks):
    team.configure(f"{RULES}{TWO_DBAS}when = \"agent == 'helper'\"\n")
    review = await ask(desks["asker"], "deep", delegating(script(1)))
    assert (review.agent, review.agent_task) == ("helper", script(1))
    assert "The subagent helper asks" in team.cli_as("dba", "show", review.id).stdout

    with pytest.raises(Refused, match="no role"):
        await desks["reviewer"].decide(review, Approve())
    await desks["dba"].decide(review, Approve())
    assert acts(team, review) == []
    await sdks["dba2"].runs.wait(review.thread_id, "deep", command={"resume": YES})

    assert acts(team, review) == [1]
    await asyncio.to_thread(team.story, review)
    assert [(e.agent, e.result) for e in team.trail(review, kind="decision")] == [
        ("helper", "success")
    ]


async def test_no_developer_s_tool_gets_a_call_past_it(team, desks, sdks):
    """All of these run a call past the stock middleware."""
    debugger, review = sdks["debugger"], await ask(desks["asker"], "gated", script(1))
    paused = await debugger.threads.get_state(thread := review.thread_id)
    turn = paused["values"]["messages"][-1]
    (proposed,) = turn["tool_calls"]

    async def go(**request):
        await debugger.runs.wait(thread, "gated", **request)
        return acts(team, review)

    def to_tools(**changes):
        return {"goto": {"node": "tools", "input": [proposed | changes]}}

    assert await go(command=to_tools()) == []
    assert await go(command=to_tools(args={"n": 2}, id="other")) == []

    approved = await ask(desks["asker"], "gated", script(3))
    paused = await debugger.threads.get_state(thread := approved.thread_id)
    await desks["reviewer"].decide(approved, Approve())
    await go(checkpoint=paused["checkpoint"])
    await go(command={"resume": YES}, checkpoint=paused["checkpoint"])
    assert acts(team, approved) == [3]


async def test_a_call_that_paused_does_not_run_because_the_rules_now_allow_it(team, desks, sdks):
    review = await ask(desks["asker"], "gated", script(1))
    team.configure('[[rule]]\nwhen = "has(metadata.again)"\napprovals = 0\n')

    await sdks["debugger"].runs.wait(review.thread_id, "gated", input=None)
    assert acts(team, review) == []

    team.configure("[[rule]]\napprovals = 0\n")
    await until(lambda: acts(team, review))
    assert ("rule 1", "standing approval", "applied") in team.story(review)


async def test_an_approved_tool_may_ask_a_question_and_one_that_failed_is_not_repeated(team, desks):
    review = await ask(desks["asker"], "gated", json.dumps([[["confirm", {"n": 1}]]]))
    (question,) = (await desks["reviewer"].decide(review, Approve())).waiting
    await desks["reviewer"].decide(question, Respond("sure"))
    assert team.effects(review) == [("confirm", [1, "sure"])]
    assert team.trail(review)[0].result == "success"

    flaky = await ask(desks["asker"], "gated", script("flaky"))
    outcome = await desks["reviewer"].decide(flaky, Approve(), wait=False)
    await until(lambda: team.story(flaky))
    (again,) = (await desks["reviewer"].repair(outcome.run.thread_id)).reviews
    after = await desks["reviewer"].decide(again, Approve())
    assert (after.messages[0].unknown, acts(team, flaky)) == (True, [])


async def test_a_node_that_starts_again_says_so_and_repeats_no_call_after_a_repair(team, desks):
    rooms = [["book", {"room": room}] for room in ("north", "south")]
    first = await ask(desks["asker"], "booking", json.dumps([rooms]))
    (second,) = (await desks["reviewer"].decide(first, Respond(True))).waiting
    assert (first.warnings, "starts again" in second.warnings[-1]) == ((second.warnings[0],), True)

    await desks["reviewer"].decide(second, Respond("break"), wait=False)
    await until(lambda: team.story(first))
    (again,) = (await desks["reviewer"].repair(first.thread_id)).reviews
    await desks["reviewer"].decide(again, Approve() if again.kind == "breakpoint" else Respond(1))

    assert team.effects(first) == [("book", "north"), ("book", "south")]


async def test_only_a_graph_s_token_asks_about_calls_and_it_does_nothing_else(team, desks, sdks):
    review = await ask(desks["asker"], "gated", script(1))
    team.configure(roles={"agents": ["middleware"], "admin": ["admin"]})
    forged = {"id": "1", "name": "free", "args": {}}
    body = {"thread_id": review.thread_id, "run_id": "", "key": "k", "call": forged}

    assert (await reply(sdks["admin"].http.post("/signoff/v1/calls", json=body)))[:3] == "403"
    assert (await sdks["agents"].http.post("/signoff/v1/calls", json=body))["verdict"] == "pause"
    assert (await reply(sdks["agents"].threads.search()))[:3] == "403"
    with pytest.raises(Refused, match="only for `Signoff"):
        await desks["agents"].decide(review, Approve())


async def test_the_coding_agent_of_the_docs(team, desks):
    team.configure(examples("guides/gate-your-agent.md", "toml")[0])
    (file := team.folder / "workspace/app.py").write_text("def greet():\n    pass\n")
    rename = call("edit_file", file_path="/app.py", old_string="greet", new_string="welcome")
    touch = call("execute", command="touch ran")
    team.model.script(call("read_file", file_path="/app.py"), touch, rename, rename)

    stale = await ask(desks["asker"], "coder", "Rename greet to welcome in app.py")
    assert "def greet" in str(team.model.heard[0])
    assert "Commands do not run in production." in str(team.model.heard[1])
    assert "| +def welcome():" in team.cli_as("reviewer", "show", stale.id).stdout
    file.write_text("def greet():\n    return\n")
    (fresh,) = (await desks["reviewer"].decide(stale, Approve())).waiting
    assert "greet" in file.read_text()
    await desks["reviewer"].decide(fresh, Approve())
    assert file.read_text() == "def welcome():\n    return\n"

    team.model.script(touch)
    command = await ask(desks["asker"], "coder", "Touch it", context={"env": "staging"})
    assert not (team.folder / "workspace/ran").exists()
    with pytest.raises(Invalid, match="does not fit execute"):
        await desks["reviewer"].decide(command, Edit(command=["ls"]))
    await desks["reviewer"].decide(command, Approve())
    assert (team.folder / "workspace/ran").exists()


def test_check_lists_a_server_s_tools_and_the_rules_that_have_parted_from_them(team):
    team.configure('[[rule]]\ntool = "fre"\n[[rule]]\ntool = "free"\ngraph = "b*"\n')

    told = json.loads(team.cli_as("admin", "check", "--json").stdout)

    graphs = {each["graph"]: (each["gates"], each["complete"]) for each in told["graphs"]}
    assert graphs["batched"] == ({"act": "middleware", "free": "none"}, True)
    assert graphs["static"] == (dict.fromkeys(["act", "free"], "breakpoint"), True)
    assert (graphs["coder"][0]["execute"], graphs["coder"][1]) == ("signoff", False)
    assert graphs["gated_by_hand"][0]["act"] == "unknown"
    assert told["notes"][:2] == [
        "rule 1 names fre, and the server has no such tool that can be seen.",
        "rule 2 names free, which in batched has no gate, and so may run unasked. Give the agent "
        "Signoff().",
    ]


@pytest.mark.slow
@pytest.mark.long
def test_a_project_s_own_tests_get_the_rules_a_server_and_desks(tmp_path):
    (example(tmp_path) / "test_coder.py").write_text(examples("guides/gate-your-agent.md")[1])
    (tmp_path / ".env").write_text("SIGNOFF_STATE_URL=postgresql://127.0.0.1:9/production\n")
    model = Model()
    model.script(call("write_file", file_path="/hello.txt", content="hello"))
    with web.serve(model) as provider:
        env = stack.environment(OPENAI_API_KEY=KEY, OPENAI_BASE_URL=provider)
        command = [sys.executable, "-m", "pytest", "-q"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert "2 passed" in done.stdout, done.stdout
    assert not (tmp_path / ".signoff").exists()
