"""`signoff gateway`, before a server with nothing of ours on it."""

import asyncio
import contextlib
import json
import re
import signal
import socket
import sqlite3
import subprocess
import threading
import time
import uuid

import pytest
import trustme

from signoff import Approve, Stale, Unreachable
from signoff.settings import GATEWAY_FILE
from tests.conftest import emptied
from tests.guard.test_approvals import (  # noqa: F401
    test_a_manager_with_no_role_sees_and_decides_only_what_names_her,
)
from tests.guard.test_gate import test_commands_start_a_task_and_count_as_votes  # noqa: F401
from tests.guard.test_ways_round import (  # noqa: F401 - they must hold here too
    GATE,
    test_each_role_on_each_route_of_the_server,
    test_no_way_round_a_gate_works_for_any_role_but_debugger,
)
from tests.support import proxy, stack, web
from tests.support.foreign import script
from tests.support.talk import ask, user, waiting
from tests.support.team import ROLES, TWO_DBAS, before, clients, reply, token

YES = {"decisions": [{"type": "approve"}]}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stock):
    team = before(tmp_path_factory.mktemp("gateway"), emptied(stock))
    with stack.gateway(team.folder, stock.url) as running:
        team.url = running.url
        yield team


@pytest.fixture
def team(gateway, stock):
    emptied(stock)
    return gateway.configure()


async def test_two_people_decide_by_the_api_and_by_a_raw_stream(team, desks, sdks):
    team.configure(TWO_DBAS)
    thread = str(uuid.uuid4())
    await sdks["asker"].runs.wait(thread, "batched", input=user(script(1)), if_not_exists="create")
    (review,) = (await desks["asker"].thread(thread)).reviews

    await desks["dba"].decide(review, Approve())
    run = sdks["dba2"].runs.stream(thread.upper(), "batched", command={"resume": YES})
    last = [part.data async for part in run][-1]

    assert (review.requesters, last["messages"][-2]["content"]) == (("asker",), "acted")
    assert team.story(review) == [("dba", "vote", "counted"), ("dba2", "decision", "applied")]
    assert await sdks["stranger"].threads.search() == []


async def test_regenerating_asks_again(team, desks, sdks):
    asker, review = sdks["asker"], await ask(desks["asker"], "batched", script(1))
    await desks["reviewer"].decide(review, Approve())
    history = await asker.threads.get_history(thread := review.thread_id, limit=100)
    said = {
        state["next"][0]: (
            await reply(asker.runs.wait(thread, "batched", checkpoint=state["checkpoint"]))
        )[:3]
        for state in history
        if state["next"] in (["tools"], ["model"], [GATE])
    }

    assert (said, team.steps(review)) == ({"tools": "ok", "model": "ok", GATE: "409"}, ["act"])
    assert (await desks["asker"].thread(thread)).reviews[0].actions[0].args == {"n": 1}


async def test_a_review_that_the_server_deletes_by_itself_is_on_the_trail(team, desks, stock):
    """As the platform does with a thread whose `ttl` is over."""
    review = await ask(desks["asker"], "batched", script(1))
    assert await waiting(desks["reviewer"])

    emptied(stock)

    (entry,) = await asyncio.to_thread(stack.eventually, lambda: team.trail(review))
    assert (entry.kind, entry.actions[0].proposed) == ("withdrawal", {"n": 1})


async def test_tenants_are_kept_apart(team, desks, sdks):
    team.configure(roles=ROLES)
    text, file = 'tenant = "org"\n', team.folder / "signoff.toml"
    for name, entry in zip(ROLES, file.read_text().split("[users.")[1:], strict=True):
        org = "globex" if name in ("dba", "debugger") else "acme"
        text += f'[users.{entry}attributes = {{ org = "{org}" }}\n'
    file.write_text(text)
    review = await ask(desks["asker"], "batched", script(1))

    for name in ("dba", "debugger"):
        assert (await waiting(desks[name]), await sdks[name].threads.search()) == ([], [])
        assert (await reply(sdks[name].threads.get_state(review.thread_id)))[:3] == "404"
        assert [person.name for person in (await desks[name].policy()).people] == [
            "dba",
            "debugger",
        ]
        assert [event async for event in desks[name].trail()] == []
    assert (await reply(sdks["debugger"].runs.cancel_many(status="all")))[:3] == "403"
    assert [each.id for each in await waiting(desks["reviewer"])] == [review.id]


def test_no_path_leads_elsewhere_and_no_protocol_passes(team):
    host, port = team.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port))) as raw:
        raw.sendall(b"GET /ui/../threads/search HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 422")
    with stack.http(team.url, headers={"authorization": f"Bearer {token('debugger')}"}) as client:
        assert client.post("/mcp/", json={}).status_code == 403


@pytest.mark.slow
async def test_a_server_that_fails_loses_no_vote_and_a_stream_is_live(tmp_path, stock):
    """The stand-in passes all on, but for a stream that it keeps open until its client leaves."""
    team, left = before(tmp_path, stock, TWO_DBAS), []

    def answer(request):
        if not request.path.endswith("/stream"):
            return between(request)
        request.start(200, "text/event-stream")
        request.wfile.write(f"data: {json.dumps(dict(request.headers))}\n\n".encode())
        request.rfile.read(1)
        return left.append(time.monotonic())

    with (
        stack.http(stock.url) as client,
        web.serve(answer) as url,
    ):
        between = proxy.Proxy(client)
        with stack.gateway(tmp_path, url, SIGNOFF_UPSTREAM_TOKEN="its-own") as running:
            team.url = running.url
            async with clients(team) as (desks, sdks):
                review = await ask(desks["asker"], "batched", script(1))
                await desks["dba"].decide(review, Approve())
                between.refuse(".*", 503)
                with pytest.raises(Unreachable, match="status 503"):
                    await desks["dba2"].decide(review, Approve())
                between.refusals = 0
                between.lose("POST .*/runs", delivered=True)
                await desks["dba2"].decide(review, Approve())

                path = f"/threads/{review.thread_id}/stream"
                async with sdks["asker"].http.client.stream("GET", path) as stream:
                    first = await anext(stream.aiter_lines())
                    assert left == []
                await asyncio.to_thread(stack.eventually, lambda: left)

    assert ("Bearer its-own" in first, token("asker") in first) == (True, False)
    assert team.steps(review) == ["act"]


@pytest.mark.slow
def test_it_outlasts_a_hangup_under_nohup_and_leaves_nothing_behind_when_stopped(tmp_path, stock):
    (temporary := tmp_path / "tmp").mkdir()
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    variables = {"SSL_CERT_FILE": "ca.pem", "TMPDIR": str(temporary)}

    def leases():
        with contextlib.closing(sqlite3.connect(tmp_path / ".signoff" / GATEWAY_FILE)) as ledger:
            return ledger.execute("SELECT * FROM signoff_leases").fetchall()

    before_nohup = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with stack.gateway(tmp_path, stock.url, **variables) as running:
        signal.signal(signal.SIGHUP, before_nohup)
        running.send_signal(signal.SIGHUP)
        stack.eventually(leases)
        assert list(temporary.iterdir())
        with pytest.raises(subprocess.TimeoutExpired):
            running.wait(1.5)
        assert list(temporary.iterdir())

    assert (running.returncode, leases(), list(temporary.iterdir())) == (0, [], [])


@pytest.mark.long
@pytest.mark.parametrize("held", ["POST .*/runs", "GET .*/state.*"])
async def test_a_server_that_hangs_gives_an_error_and_loses_no_vote(tmp_path, stock, held):
    team, freed = before(tmp_path, stock, TWO_DBAS), threading.Event()
    with proxy.before(stock.url) as between, stack.gateway(tmp_path, between.url) as running:
        team.url = running.url
        async with clients(team) as (desks, sdks):
            review = await ask(desks["asker"], "batched", script(1, 2))
            await desks["dba"].decide(review, Approve())
            await asyncio.sleep(2)  # until the gateway itself has nothing more to read
            between.hold(held, freed.wait)
            answer = {"resume": {review.interrupt_id: YES}}

            said = await reply(
                sdks["dba2"].runs.create(review.thread_id, "batched", command=answer)
            )

            freed.set()
            assert re.match("50.*(in time|not answered)", said), said
            with contextlib.suppress(Stale):
                await desks["dba2"].decide(review, Approve())
            await asyncio.to_thread(team.story, review)

    assert team.effects(review) == [("act", {"n": 1})]


@pytest.mark.slow
@pytest.mark.heavy
def test_it_does_not_start_again_without_its_users(gateway, stock):
    (gateway.folder / "signoff.toml").unlink()
    options = ["--upstream", stock.url, "--port", str(stack.free_port())]

    done = stack.cli_process("gateway", *options, cwd=gateway.folder)

    gateway.configure()
    assert (done.returncode, "SIGNOFF_OPEN=true" in done.stderr) == (2, True)


def test_it_does_not_start_open_to_the_network(tmp_path):
    nowhere = ["gateway", "--upstream", f"http://127.0.0.1:{stack.free_port()}", "--port"]
    wide = stack.cli(*nowhere, stack.free_port(), "--host", "0.0.0.0", cwd=tmp_path)

    assert (wide.returncode, "signoff user add" in wide.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.heavy
def test_with_its_server_down_it_says_so_and_keeps_that_address_to_itself(tmp_path, stock):
    with contextlib.ExitStack() as server:
        between = server.enter_context(proxy.before(stock.url))
        with stack.gateway(tmp_path, between.url) as running, stack.http(running.url) as client:
            server.close()
            replies = [client.get("/ok"), client.post("/threads/search", json={})]
    again = stack.cli(
        "gateway", "--upstream", between.url, "--port", stack.free_port(), cwd=tmp_path
    )

    for each in replies:
        assert (each.status_code, "The gateway is up" in each.text) == (502, True)
        assert between.url not in each.text
    assert "Start it first, or check --upstream" in " ".join(again.stderr.split())
