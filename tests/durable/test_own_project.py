"""`signoff up` in a project of one's own, and the `Once` middleware on one's own tools."""

import json
import re

import psutil
import pytest
from langchain.agents import create_agent
from langchain.messages import ToolMessage
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from langgraph_sdk import get_sync_client

from signoff import Approve, BlockingDesk, Invalid, Refused
from signoff.cli import deployment
from signoff.middleware import Once
from signoff.reviews.messages import UNKNOWN
from tests.durable import checks
from tests.foreign.graphs import Scripted
from tests.releases import samples
from tests.support import foreign, stack
from tests.support.foreign import script
from tests.support.talk import user

MINE = """
import contextlib

from langgraph.checkpoint.memory import InMemorySaver
from langgraph_sdk import Auth
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

@contextlib.asynccontextmanager
async def lifespan(app):
    app.state.word = "started"
    yield

async def mine(request):
    await request.json()
    return PlainTextResponse(request.app.state.word)

routes = [Route(p, mine, methods=["POST"]) for p in ("/mine", "/internal/mine", "/deployments")]
auth, saver, app = Auth(), InMemorySaver(), Starlette(routes=routes, lifespan=lifespan)

@auth.authenticate
async def check(authorization):
    if authorization != "Bearer theirs":
        raise Auth.exceptions.HTTPException(401, "not theirs")
    return "someone"
"""


@pytest.mark.slow
@pytest.mark.heavy
def test_the_steps_of_the_page_on_one_s_own_graphs(tmp_path):
    page = (stack.ROOT / "docs/guides/gate-your-agent.md").read_text("utf-8")
    page = page.partition("## If your graph already pauses")[2]
    (agent,), (config,) = (
        re.findall(f"```{kind}\n(.*?)```", page, re.S) for kind in ("python", "json")
    )
    (tmp_path / "refunds.py").write_text(agent)
    (tmp_path / "langgraph.json").write_text(config)
    add, start = (
        re.search(f"^signoff ({verb} .*?)( +#.*)?$", page, re.M)[1] for verb in ("user", "start")
    )

    with stack.up(tmp_path, "--no-console") as running:
        assert running.cli(*start.split(maxsplit=3)[:3], start.split("'")[1]).returncode == 0
        (server,) = psutil.Process(running.process.pid).children()
        running.process.kill()
        stack.eventually(lambda: stack.is_gone(server), 10)  # it does not outlive its parent
    token = stack.cli(*add.split(), cwd=tmp_path).stdout.split()[-1]
    with stack.up(tmp_path, "--no-console") as running:
        assert running.cli("list").returncode == 4
        (review,) = json.loads(running.cli("list", "--json", "--token", token).stdout)
        assert running.cli("approve", review["id"], "--token", token).returncode == 0

    assert (tmp_path / "refunds.txt").read_text() == "42\n"
    assert (tmp_path / "langgraph.json").read_text() == config


@pytest.mark.slow
@pytest.mark.heavy
def test_its_own_auth_routes_and_pickles_stay_and_no_pickle_is_acted_on(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    samples.restore(samples.FOLDER / "1/stock", tmp_path)
    pickle = tmp_path / ".langgraph_api/.langgraph_ops.pckl"
    before = pickle.read_bytes()
    foreign.project(tmp_path, auth={"path": "./mine.py:auth"}, http={"app": "./mine.py:app"})
    headers = {"authorization": "Bearer theirs"}

    with stack.up(tmp_path, "--no-console") as running:
        with BlockingDesk(running.url) as nobody, pytest.raises(Refused, match="not theirs"):
            list(nobody.waiting())
        with BlockingDesk(running.url, token="theirs") as desk:
            assert list(desk.waiting()) == []
            # The subagent is called with the blocking `invoke`.
            run = desk.start("boss", json.dumps([[["delegate", {"script": script(7)}]]]))
            desk.decide(desk.wait(run).reviews[0], Approve())
        only_its_own_routes_are_added(running.url, run.thread_id)
        with get_sync_client(url=running.url, api_key=None, headers=headers) as sdk:
            assert sdk.threads.count() == 1
            for row in sdk.runs.list(run.thread_id):
                sdk.runs.delete(run.thread_id, row["run_id"])
            assert sdk.threads.get_history(run.thread_id) == []

    assert "The guard is off until" in running.printed
    assert (foreign.Foreign(tmp_path, "").acts(), pickle.read_bytes()) == ([7], before)


@pytest.mark.slow
@pytest.mark.heavy
def test_with_its_own_checkpointer_and_a_prefix_only_its_own_routes_are_added(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    http = {"app": "./mine.py:app", "middleware_order": "auth_first", "mount_prefix": "/api"}
    own = {"auth": {"path": "./mine.py:auth"}, "checkpointer": {"path": "./mine.py:saver"}}
    samples.project(tmp_path, "sqlite", http=http, **own)

    with stack.up(tmp_path, "--no-console") as running:
        with BlockingDesk(url := f"{running.url}/api", token="theirs") as desk:
            (review,) = desk.wait(desk.start("batched", "ann")).reviews
        only_its_own_routes_are_added(url, review.thread_id)

    assert ("Crash safety is off" in running.printed, "State " in running.printed) == (True, False)


def only_its_own_routes_are_added(url, thread_id):
    checks.development_routes_are_gone(url, thread_id, "theirs")
    checks.deep_requests_are_refused(url, "batched", "theirs")
    with checks.client(url) as http:
        for path in ("/mine", "/internal/mine", "/deployments"):
            assert http.post(path, json=checks.nested(130)).text == "started"


@pytest.mark.parametrize("blocking", [True, False])
async def test_a_replay_gets_the_result_or_hears_that_it_is_unknown(blocking):
    ran = []

    @tool
    def act(n: str, runtime: ToolRuntime):
        """Ends as it is told."""
        if n == "asks":
            interrupt("Sure?")
        ran.append(n)
        if n == "dies":
            raise ConnectionError
        message = ToolMessage(f"{n}\0", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]}) if n == "command" else message

    agent = create_agent(
        Scripted(), [act], middleware=[Once()], checkpointer=InMemorySaver(), store=InMemoryStore()
    )

    async def call(given, config):
        return agent.invoke(given, config) if blocking else await agent.ainvoke(given, config)

    heard = {}
    for n in ("plain", "command", "asks", "dies"):
        config = {"configurable": {"thread_id": n}}
        try:
            await call(user(script(n)), config)
        except ConnectionError:
            assert n == "dies"
        if n == "asks":
            await call(Command(resume="yes"), config)
        (before,) = [each for each in agent.get_state_history(config) if each.next == ("tools",)]
        heard[n] = (await call(None, before.config))["messages"][-2].content

    assert ran == list(heard)
    assert heard == {"plain": "plain\0", "command": "command\0", "asks": "asks\0", "dies": UNKNOWN}


@pytest.mark.parametrize(
    "serde", [{"pickle_fallback": "false"}, {"allowed_msgpack_modules": ["a"]}]
)
def test_a_mistake_in_its_serde_is_named(tmp_path, monkeypatch, serde):
    monkeypatch.chdir(tmp_path)
    samples.project(tmp_path, "sqlite", checkpointer={"serde": serde})

    with pytest.raises(Invalid, match=r"checkpointer\.serde"):
        deployment.generate()
