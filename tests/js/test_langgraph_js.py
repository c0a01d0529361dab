"""Graphs on a LangGraph.js server."""

import contextlib
import json
import shutil
from pathlib import Path

import httpx
import psutil
import pytest

from signoff import Approve, Edit, Reject, Respond
from tests.support import programs, stack
from tests.support import team as teams
from tests.support.foreign import Foreign, script
from tests.support.talk import ask, run, user, waiting
from tests.support.team import TWO_DBAS, clients, reply

HERE = Path(__file__).parent
START = {"note": "old"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    program, folder = programs.need(programs.langgraph_js), tmp_path_factory.mktemp("js")
    shutil.copy(HERE / "package.json", folder)
    shutil.copy(HERE / "graphs.mjs", folder / "graphs.ts")  # only TypeScript gets a state schema
    (folder / "node_modules").symlink_to(HERE / "node_modules")
    graphs = {name: f"./graphs.ts:{name}" for name in ("batched", "before", "stop", "question")}
    (folder / "langgraph.json").write_text(json.dumps({"node_version": "20", "graphs": graphs}))
    port = stack.free_port()
    command = [program, "dev", "--host", "127.0.0.1", "--port", str(port), "--no-browser"]
    with (
        stack.background(
            [*command, "--no-reload"], folder, **stack.QUIET | {"LOG_LEVEL": "warn"}
        ) as process,
        stack.http(url := f"http://127.0.0.1:{port}") as client,
    ):

        def answers():
            assert process.poll() is None, (folder / "printed.txt").read_text()
            with contextlib.suppress(httpx.TransportError):
                return client.get("/ok").is_success

        try:
            stack.eventually(answers, 150)
            yield Foreign(folder, url)
        finally:
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()


@pytest.mark.parametrize("graph", ["stop", "question", "before"])
async def test_a_rejection_ends_the_run_and_nothing_waits(desk, server, graph):
    review = await ask(desk, graph, script(1) if graph == "before" else START)
    before = server.effects(review)
    outcome = await desk.decide(review, Reject("no"))
    assert (outcome.waiting, await waiting(desk, graph=graph)) == ((), [])
    assert ((await desk.thread(review.thread_id)).status, server.effects(review)) == (
        "idle",
        before,
    )
    if graph == "before":
        assert (await run(desk, graph, "[]", thread_id=review.thread_id)).status == "idle"


@pytest.mark.parametrize("graph", ["batched", "before"])
async def test_each_decision_reaches_its_own_call(desk, server, graph):
    review = await ask(desk, graph, script([1, 2, 3]))
    outcome = await desk.decide(review, Reject("no"), Edit(n=20), Approve())
    assert sorted(value["n"] for _, value in server.effects(review)) == [3, 20]
    assert (outcome.messages[-1].text, await waiting(desk, graph=graph)) == ("ok", [])


async def test_a_lone_rejection_reaches_the_agent(desk, server):
    review = await ask(desk, "batched", script(1))
    rejection, answer = (await desk.decide(review, Reject("no"))).messages
    assert (rejection.status, rejection.text, answer.text) == ("rejected", "no", "ok")
    assert server.effects(review) == []


async def test_the_reason_is_read_where_the_middleware_wrote_it(desk, sdk):
    review = await ask(desk, "batched", script(1))
    resume = {"decisions": [{"type": "reject", "message": "too dear"}]}
    await sdk.runs.wait(review.thread_id, "batched", command={"resume": resume})
    (rejection,) = (await desk.thread(review.thread_id)).rejections(review.actions[0])
    assert rejection.text == "too dear"


@pytest.mark.long
@pytest.mark.parametrize("graph", ["stop", "question"])
async def test_a_saved_edit_reaches_the_step(desk, server, graph):
    review = await ask(desk, graph, START)
    # As a form does first. The server compiles the graph's source for it, which is slow once.
    schema = await desk.state_schema(await desk.thread(review.thread_id), review)
    assert list(schema["properties"]) == ["note"]
    (saved,) = (await desk.save(review, {"note": "new"})).waiting
    await desk.decide(saved, Approve() if graph == "stop" else Respond("go"))
    assert server.effects(saved)[1] == ("b", "new" if graph == "stop" else ["go", "new"])


async def test_a_gateway_holds_it_to_the_rules(server, tmp_path):
    team, yes = teams.before(tmp_path, server, TWO_DBAS), {"decisions": [{"type": "approve"}]}
    with stack.gateway(tmp_path, server.url) as running:
        team.url = running.url
        async with clients(team) as (desks, sdks):
            for graph, command in (("batched", {"resume": yes}), ("before", None)):
                thread = (await sdks["asker"].threads.create())["thread_id"]
                await sdks["asker"].runs.wait(thread, graph, input=user(script(1, 2)))
                said = [
                    await reply(sdks[name].runs.wait(thread, graph, command=command))
                    for name in ("asker", "stranger", "dba", "dba2", "dba")
                ]
                assert [words[:3] for words in said] == ["403", "404", "202", "ok", "409"]
                assert server.effects(thread) == [("act", {"n": 1})]
                assert (await desks["dba"].thread(thread)).reviews[0].actions[0].args == {"n": 2}
            assert await sdks["stranger"].threads.search() == []
