"""The server has `Signoff()` in its graphs, and the gate is in another process."""

import shutil
from pathlib import Path

import pytest
from langgraph_sdk import get_client

from signoff import Approve, Edit, Invalid, Reject
from tests.middleware.conftest import RULES
from tests.middleware.test_in_a_server import YES, acts, until
from tests.support import foreign, stack
from tests.support.foreign import script
from tests.support.talk import ask, waiting
from tests.support.team import ROLES, before, token

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    inner, outer = (tmp_path_factory.mktemp(name) for name in ("server", "gateway"))
    shutil.copy(Path(__file__).with_name("graphs.py"), inner / "ours.py")
    graphs = {name: f"ours:{name}" for name in ("gated", "gated_by_hand")}
    port = stack.free_port()
    env = {"SIGNOFF_GATEWAY_URL": f"127.0.0.1:{port}", "SIGNOFF_GATEWAY_TOKEN": token("agents")}
    with (
        foreign.server(inner, env=env, graphs=graphs | {"static": "theirs:static"}) as server,
        stack.gateway((team := before(outer, server)).folder, server.url, port) as gateway,
    ):
        team.url = gateway.url
        yield team


@pytest.fixture
def team(pair):
    return pair.configure(RULES, ROLES | {"agents": ["middleware"]})


def past_the_gateway(team):
    return get_client(url=team.upstream.url, api_key=None)


async def test_calls_go_by_the_gateway_s_rules_and_a_resume_past_it_runs_nothing(team, desks):
    review = await ask(desks["asker"], "gated", script(None, 666, 1))
    assert [e.kind for e in team.trail(review)] == ["standing approval", "denial"]

    async with past_the_gateway(team) as sdk:
        await sdk.runs.wait(review.thread_id, "gated", command={"resume": YES})
    assert team.steps(review) == ["free"]

    (again,) = (await desks["reviewer"].thread(review.thread_id)).reviews
    await desks["reviewer"].decide(again, Edit(n=2))
    assert (acts(team, review), team.trail(review, kind="unapproved")) == ([2], [])


async def test_a_call_pauses_when_the_gateway_does_not_answer_for_it(team, desks):
    team.configure(RULES)  # which no longer knows the graph's token
    review = await ask(desks["asker"], "gated", script(1))
    (again,) = (await desks["reviewer"].decide(review, Approve())).waiting
    assert acts(team, review) == []

    team.configure(RULES, ROLES | {"agents": ["middleware"]})
    await desks["reviewer"].decide(again, Approve())
    assert acts(team, review) == [1]


async def test_where_the_middleware_may_be_gone_a_rejection_ends_the_run(team, desks):
    review = await ask(desks["asker"], "gated_by_hand", script([1, 2]))

    with pytest.raises(Invalid, match="still has Signoff"):
        await desks["reviewer"].decide(review, Edit(n=3))
    outcome = await desks["reviewer"].decide(review, Reject())

    assert (outcome.waiting, acts(team, review), team.trail(review)[-1].stopped) == ((), [], True)


async def test_a_pause_that_is_passed_with_no_decision_is_noticed(team, desks):
    review = await ask(desks["asker"], "static", script(1))
    assert review.id in [each.id for each in await waiting(desks["reviewer"])]

    async with past_the_gateway(team) as sdk:
        await sdk.runs.wait(review.thread_id, "static")

    (entry,) = await until(lambda: team.trail(review, kind="unapproved"))
    assert (entry.review_id, entry.unknown) == (review.id, True)
    assert [each.thread_id async for each in desks["reviewer"].attention()] == [review.thread_id]
