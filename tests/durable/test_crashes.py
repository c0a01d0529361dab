"""`kill -9`, and a state database that is stopped, full or tampered with."""

import contextlib
import pickle
import resource
import sqlite3

import psutil
import pytest
from langgraph_sdk import get_sync_client

from signoff import Approve, Reject, SignoffError, Stale
from signoff.durable import databases
from signoff.durable.serializer import Serializer
from signoff.errors import Unsaved
from signoff.reviews.messages import UNKNOWN
from tests.durable import checks
from tests.support import crashing, stack, world
from tests.support.crash_run import kill_at_random
from tests.support.foreign import script
from tests.support.team import token

pytestmark = pytest.mark.slow

TWO = '[[rule]]\ngraph = "batched"\nroles = ["dba"]\napprovals = 2\n'


@pytest.fixture(scope="module")
def on_sqlite(tmp_path_factory):
    with crashing.server(tmp_path_factory.mktemp("sqlite")) as team:
        yield team


@pytest.fixture(scope="module")
def on_postgres(tmp_path_factory, postgres):
    with crashing.server(tmp_path_factory.mktemp("postgres"), world.new_database(postgres)) as team:
        yield team


@pytest.fixture(params=["sqlite", "postgres"])
def on_either(request):
    return request.getfixturevalue(f"on_{request.param}")


def sdk_of(team, name):
    return get_sync_client(url=team.url, headers={"authorization": f"Bearer {token(name)}"})


@pytest.mark.parametrize(
    "on_either", ["sqlite", pytest.param("postgres", marks=pytest.mark.long)], indirect=True
)
@pytest.mark.heavy
async def test_random_kills_lose_nothing_and_run_nothing_twice_or_unapproved(on_either, long):
    tally = await kill_at_random(on_either, kills=6 if long else 2, seed=8)

    assert min(tally["tasks"], tally["decisions"], tally["effects"]) >= 5


def test_after_a_kill_each_thread_is_as_it_was_or_waits_for_a_person(on_sqlite):
    team = on_sqlite.emptied(TWO)
    with (
        team.blocking("admin") as desk,
        team.blocking("dba") as dba,
        sdk_of(team, "debugger") as debugger,
        sdk_of(team, "admin") as sdk,
    ):
        desk.wait(desk.start("odd", {}))  # its state holds what cannot be saved
        own = debugger.assistants.create("static", context={"tenant": "own"})["assistant_id"]
        voted = team.paused("batched", script(7), context={"tenant": "acme"})
        graphs = (own, "once_batched", "bare_static", "some", *["once_static"] * 3)
        with team.blocking("asker") as asker:
            started = [asker.start(graph, script(1)) for graph in graphs]
            reviews = [asker.wait(run).reviews[0] for run in started]
        done, once, bare, some, hasty, cancelled, raw = reviews
        dba.decide(voted, Approve())
        late = team.paused("late", {})  # its class is in a module that only its node imports
        (team.folder / "hold").touch()
        runs = {
            r.id: desk.decide(r, Approve(), wait=False).run for r in (once, bare, some, cancelled)
        }
        sdk.runs.create(hasty.thread_id, "once_static", durability="exit")
        plain = sdk.runs.create(raw.thread_id, "once_static")["run_id"]
        stack.eventually(lambda: len(team.acts()) == 6)
        desk.decide(done, Approve())
        fresh = team.paused("nested_stop", {"note": "x"})  # perhaps not yet saved as paused
        sdk.runs.cancel(cancelled.thread_id, runs[cancelled.id].id)
        team.kill()
        (team.folder / "hold").unlink()
        team.start()

        # An agent with `Once` goes on.
        assert UNKNOWN in desk.wait(runs[once.id]).messages[-2].text
        assert UNKNOWN in sdk.runs.join(raw.thread_id, plain)["messages"][-2]["content"]
        assert team.story(once) == [("admin", "decision", "applied")]
        assert "call to act is unknown" in team.trail(once)[0].result
        assert desk.thread(cancelled.thread_id).status != "busy"

        # What might be repeated waits for a person.
        waiting = {r.thread_id: r for r in desk.waiting() if r.thread_id != cancelled.thread_id}
        cut_off, *others = (waiting.pop(review.thread_id) for review in (bare, some, hasty))
        for review in (cut_off, *others):
            assert "whether it had any effect is unknown" in review.error
        assert "may call act again" in team.cli_as("admin", "show", cut_off.id).stdout
        desk.decide(cut_off, Reject())

        # All else is as it was.
        assert [(r.id, r.requesters) for r in waiting.values()] == [
            (review.id, ("asker",)) for review in (voted, late, fresh)
        ]
        assert waiting[voted.thread_id].since == voted.since
        with pytest.raises(Stale, match="admin approved"):
            desk.decide(done, Approve())
        desk.decide(voted, Approve())
        desk.decide(late, Approve())
        assert debugger.assistants.get(own)["context"] == {"tenant": "own"}

    assert team.effects(voted) == [("act", {"n": 7, "tenant": "acme"})]
    assert team.effects(late) == [("kept", "Size")]
    assert [len(team.effects(review)) for review in reviews] == [1] * 7
    assert team.steps(fresh) == ["a", "early"]


@contextlib.contextmanager
def full(process):
    """No file of the server's can grow, as on a full disk."""
    before = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux can cap a process")
@pytest.mark.heavy
def test_without_its_database_it_refuses_a_decision_and_works_again_after(on_either, request):
    team = on_either.emptied(TWO)
    postgres = team.env["SIGNOFF_STATE_URL"] and request.getfixturevalue("postgres")
    with team.blocking("admin") as desk:
        reviews = [
            team.paused(graph, script(1)) for graph in ("once_static", "batched", "per_call")
        ]
        going = team.paused("once_batched", script(1))
        (team.folder / "hold").touch()
        run = desk.decide(going, Approve(), wait=False).run
        stack.eventually(lambda: team.effects(going))

        with postgres.stopped() if postgres else full(team.server):
            (team.folder / "hold").unlink()
            for review, decision in zip(reviews, (Reject(), Approve(), Approve()), strict=True):
                with pytest.raises(Unsaved, match="stopped, full or damaged"):
                    desk.decide(review, decision)

        assert desk.wait(run).messages[-2].text == "acted 1"
        assert list(desk.waiting()) == reviews
        assert team.acts() == [1]
        statuses = [desk.decide(review, Approve()).status for review in reviews]
        assert (statuses, team.acts()) == (["applied", "counted", "applied"], [1, 1, 1])


async def test_a_second_server_on_the_same_data_is_refused(on_postgres):
    options = ("up", "--no-console", "--port", str(stack.free_port()))
    refused = stack.cli(*options, cwd=on_postgres.folder)
    assert (refused.returncode, "Another `signoff up` is using" in refused.stderr) == (1, True)

    with pytest.raises(SignoffError, match="Another `signoff up` is using"):
        async with databases.Postgres(
            on_postgres.env["SIGNOFF_STATE_URL"], Serializer({})
        ).opened():
            pass


def test_no_request_and_no_graph_s_deep_value_gets_in_a_team_s_way(on_sqlite):
    team = on_sqlite.emptied()
    review = team.paused("batched", script(1))
    checks.development_routes_are_gone(team.url, review.thread_id, token("admin"))
    checks.deep_requests_are_refused(team.url, "batched", token("asker"))

    with team.blocking("asker") as asker, sdk_of(team, "asker") as sdk:
        run = asker.start("deep", {})
        stack.eventually(lambda: not sdk.threads.count(status="busy"))
    with team.blocking("admin") as desk:
        desk.decide(review, Approve())

    assert (team.acts(), team.effects(run)) == ([1], [])


def test_a_pickle_that_is_written_into_the_database_does_not_run(on_sqlite):
    team = on_sqlite.emptied()
    tampered, other = (team.paused("static", script(n)) for n in (1, 2))
    trap = pickle.dumps(checks.Trap(file := team.folder / "ran"))
    change = "UPDATE checkpoints SET type = 'pickle', checkpoint = ? WHERE thread_id = ?"
    with (
        contextlib.closing(sqlite3.connect(team.folder / ".signoff/state.db")) as database,
        database,
    ):
        database.execute(change, [trap, tampered.thread_id])

    with team.blocking("admin") as desk:
        with pytest.raises(SignoffError, match="is a pickle"):
            desk.thread(tampered.thread_id)
        assert other in list(desk.waiting())

    assert not file.exists()
