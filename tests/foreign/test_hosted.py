"""What a hosted server does and a local one does not: a gateway, a rate limit, several clocks."""

import re
from datetime import datetime, timedelta

import pytest

from signoff import Approve, Desk, Edit, RunFailed, SignoffError, Stale, Unreachable
from tests.support import proxy, stack, web
from tests.support.foreign import script
from tests.support.talk import ask, waiting

START = {"note": ""}
pytestmark = pytest.mark.not_on_aegra("the proxy stands for the hosted platform")


@pytest.fixture
async def remote(server):
    with proxy.before(server.url) as gateway:
        async with Desk(gateway.url) as desk:
            desk.gateway = gateway
            yield desk


async def test_a_short_retry_after_is_waited_out_and_the_decision_runs_once(remote, server):
    review = await ask(remote, "stops", START)
    remote.gateway.refuse("POST /threads/.*/runs", 429, times=1, retry_after=1)

    await remote.decide(review, Approve())

    assert (remote.gateway.refusals, server.steps(review)) == (0, ["a", "b"])


@pytest.mark.parametrize("status", [408, 429])
async def test_a_busy_server_is_not_taken_for_one_without_a_guard(remote, server, status):
    review = await ask(remote, "stops", START)
    remote.gateway.refuse("GET /signoff/v1/me", status, retry_after=3600)

    with pytest.raises(SignoffError, match="too many requests"):
        await remote.decide(review, Approve())

    assert server.steps(review) == ["a"]


async def test_a_decision_overtaken_on_its_way_does_nothing_and_says_so(remote, server):
    review = await ask(remote, "batched", script(1, 2))

    def reject():
        body = {
            "assistant_id": "batched",
            "command": {"resume": {"decisions": [{"type": "reject"}]}},
        }
        with stack.http(server.url) as other:
            other.post(f"/threads/{review.thread_id}/runs/wait", json=body).raise_for_status()

    remote.gateway.hold("POST /threads/.*/runs", reject)
    with pytest.raises(Stale):
        await remote.decide(review, Approve())

    if late := (await remote.thread(review.thread_id)).run:
        await remote.wait(late)
    assert server.effects(review) == []


async def test_a_decision_that_a_proxy_sends_to_another_path_runs_once(server):
    def moving(request):
        if not request.path.startswith("/old"):
            return gateway(request)
        return request.start(308, "text/html", headers=[("Location", request.path[4:])])

    with proxy.before(server.url) as gateway, web.serve(moving) as url:
        async with Desk(f"{url}/old") as desk:
            review = await ask(desk, "stops", START)
            await desk.decide(review, Approve())

    assert server.steps(review) == ["a", "b"]


async def test_a_gateway_that_gets_no_answer_is_named(remote):
    remote.gateway.refuse(".*", 503)
    with pytest.raises(Unreachable, match="The proxy at .* got no answer"):
        await waiting(remote)


async def test_a_breakpoint_is_found_when_the_workers_clock_is_ahead(remote, desk, server):
    def later(found):
        return (datetime.fromisoformat(found[0]) + timedelta(minutes=1)).isoformat()

    def skewed(line, body):
        return re.sub(r'(?<="created_at":")[^"]+', later, body) if "/state" in line else body

    review = await ask(desk, "stops", START)
    remote.gateway.altering = skewed

    assert [each.id for each in await waiting(remote)] == [review.id]
    await remote.decide(review, Approve())
    assert server.steps(review) == ["a", "b"]


async def test_an_edit_whose_run_is_refused_says_that_it_was_written(remote, server):
    review = await ask(remote, "batched", script(1))
    remote.gateway.refuse("POST /threads/.*/runs", times=1)
    with pytest.raises(RunFailed, match="written into the state.*Nothing ran"):
        await remote.decide(review, Edit(n=2))
    (left,) = await waiting(remote)
    assert (left.actions[0].args, server.effects(review)) == ({"n": 2}, [])
    await remote.decide(left, Approve())
    assert server.effects(review) == [("act", {"n": 2})]
