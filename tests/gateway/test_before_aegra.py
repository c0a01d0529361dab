"""Two gateways on one Postgres, before Aegra, which by itself admits every racing resume."""

import uuid

import pytest

from signoff import Approve, Edit, Refused
from tests.conftest import emptied
from tests.support import racing
from tests.support.foreign import script
from tests.support.gateways import gateways
from tests.support.talk import ask, user
from tests.support.team import reply


@pytest.fixture(scope="module")
def pair(tmp_path_factory, aegra, postgres):
    with gateways(tmp_path_factory.mktemp("gateways"), emptied(aegra), postgres) as running:
        yield running


@pytest.fixture
def team(pair):
    return pair.team


async def test_votes_that_race_across_both_run_each_call_once_whatever_is_killed(pair, long):
    faults = [None, pair.cut_ledger, pair.kill_gateway]
    if long:
        pair.add_worker()
        faults = [*faults, pair.kill_worker] * 3
    async with racing.race(pair.team, pair.urls, seed=1) as race:
        for meanwhile in faults:
            await race.round(2, meanwhile)

    assert (bool(race.tally["ran once"]), race.tally["alarms"]) == (True, 0)


async def test_a_raw_client_owns_its_threads_and_cannot_approve_its_own(team, desks, sdks):
    asker, thread = sdks["asker"], str(uuid.uuid4())
    await asker.runs.wait(thread, "static", input=user(script(1)), if_not_exists="create")
    other = await ask(desks["stranger"], "batched", script(2))
    (review,) = (await desks["asker"].thread(thread)).reviews

    listed = [row["thread_id"] for row in await asker.threads.search(limit=100)]
    assert (thread in listed, other.thread_id in listed) == (True, False)
    assert (await reply(asker.threads.get_state(other.thread_id)))[:3] == "404"
    with pytest.raises(Refused, match="asker"):
        await desks["asker"].decide(review, Approve())
    (edited,) = (await desks["dba"].decide(review, Edit(n=3))).waiting
    await desks["dba2"].decide(edited, Approve())
    assert team.effects(thread) == [("act", {"n": 3})]
