"""`kill -9`, and a state database that is stopped or full."""

import contextlib
import resource

import psutil
import pytest
from langgraph_sdk import get_sync_client

from signoff import Approve, Reject, Stale
from signoff.errors import Unsaved
from signoff.reviews.messages import UNKNOWN
from tests.support import crashing, stack, world
from tests.support.crash_run import crash_run
from tests.support.foreign import script
from tests.support.team import token

TWO = '[[rule]]\ngraph = "batched"\nroles = ["dba"]\napprovals = 2\n'


async def test_random_kills_lose_nothing_and_run_nothing_twice_or_unapproved(tmp_path, state_url):
    tally = await crash_run(tmp_path, state_url, kills=3, seed=8)

    assert min(tally["tasks"], tally["decisions"], tally["effects"]) >= 5


def test_after_a_kill_each_thread_is_as_it_was_or_says_what_is_unknown(tmp_path):
    with (
        crashing.server(tmp_path, rules=TWO) as team,
        team.blocking("admin") as desk,
        team.blocking("dba") as dba,
        get_sync_client(
            url=team.url, headers={"authorization": f"Bearer {token('debugger')}"}
        ) as sdk,
    ):
        own = sdk.assistants.create("static", context={"tenant": "own"})["assistant_id"]
        voted = team.paused("batched", script(7), context={"tenant": "acme"})
        done, once, bare = (team.paused(g, script(1)) for g in (own, "once_batched", "bare_static"))
        dba.decide(voted, Approve())
        (tmp_path / "hold").touch()
        runs = [desk.decide(review, Approve(), wait=False).run for review in (once, bare)]
        stack.eventually(lambda: team.effects(once) and team.effects(bare))
        desk.decide(done, Approve())
        fresh = team.paused("nested_stop", {"note": "x"})  # perhaps not yet saved as paused
        team.kill()
        (tmp_path / "hold").unlink()
        team.start()

        assert UNKNOWN in desk.wait(runs[0]).messages[-2].text
        waiting = {review.thread_id: review for review in desk.waiting()}
        cut_off = waiting.pop(bare.thread_id)
        assert [(r.id, r.requesters) for r in waiting.values()] == [
            (voted.id, ("asker",)),
            (fresh.id, ("asker",)),
        ]
        assert waiting[voted.thread_id].since == voted.since
        assert "whether it had any effect is unknown" in cut_off.error
        assert "may call act again" in team.cli_as("admin", "show", cut_off.id).stdout
        with pytest.raises(Stale, match="admin approved"):
            desk.decide(done, Approve())
        desk.decide(cut_off, Reject())
        desk.decide(voted, Approve())
        assert sdk.assistants.get(own)["context"] == {"tenant": "own"}
        assert team.story(once) == [("admin", "decision", "applied")]
        assert "call to act on this thread is unknown" in team.trail(once)[0].result

    assert team.effects(voted) == [("act", {"n": 7, "tenant": "acme"})]
    assert [len(team.effects(review)) for review in (done, once, bare)] == [1, 1, 1]
    assert team.steps(fresh) == ["a", "early"]


def test_what_might_be_repeated_after_a_kill_waits_for_a_person(tmp_path):
    headers = {"authorization": f"Bearer {token('admin')}"}
    with (
        crashing.server(tmp_path) as team,
        team.blocking("admin") as desk,
        get_sync_client(url=team.url, headers=headers) as sdk,
    ):
        desk.wait(desk.start("odd", {}))  # its state holds what cannot be saved
        some = team.paused("some", script(1))
        hasty, cancelled, raw = (team.paused("once_static", script(1)) for _ in range(3))
        (tmp_path / "hold").touch()
        desk.decide(some, Approve(), wait=False)
        run = desk.decide(cancelled, Approve(), wait=False).run
        sdk.runs.create(hasty.thread_id, "once_static", durability="exit")
        plain = sdk.runs.create(raw.thread_id, "once_static")["run_id"]
        stack.eventually(lambda: len(team.acts()) == 4)
        sdk.runs.cancel(run.thread_id, run.id)
        team.kill()
        (tmp_path / "hold").unlink()
        team.start()

        assert UNKNOWN in sdk.runs.join(raw.thread_id, plain)["messages"][-2]["content"]
        waiting = {review.thread_id: bool(review.error) for review in desk.waiting()}
        assert (waiting[some.thread_id], waiting[hasty.thread_id]) == (True, True)
        assert (desk.thread(cancelled.thread_id).status != "busy", len(team.acts())) == (True, 4)


@contextlib.contextmanager
def full(process):
    """No file of the server's can grow, as on a full disk."""
    before = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    process.rlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux can cap a process")
def test_without_its_database_it_refuses_a_decision_and_works_again_after(
    tmp_path, state_url, request
):
    with crashing.server(tmp_path, state_url, TWO) as team, team.blocking("admin") as desk:
        reviews = [
            team.paused(graph, script(1)) for graph in ("once_static", "batched", "per_call")
        ]
        going = team.paused("once_batched", script(1))
        (tmp_path / "hold").touch()
        run = desk.decide(going, Approve(), wait=False).run
        stack.eventually(lambda: team.effects(going))

        with request.getfixturevalue("postgres").stopped() if state_url else full(team.server):
            (tmp_path / "hold").unlink()
            for review, decision in zip(reviews, (Reject(), Approve(), Approve()), strict=True):
                with pytest.raises(Unsaved, match="stopped, full or damaged"):
                    desk.decide(review, decision)

        assert desk.wait(run).messages[-2].text == "acted 1"
        assert list(desk.waiting()) == reviews
        assert team.acts() == [1]
        statuses = [desk.decide(review, Approve()).status for review in reviews]
        assert (statuses, team.acts()) == (["applied", "counted", "applied"], [1, 1, 1])


def test_a_second_server_on_the_same_data_is_refused_and_none_outlives_its_parent(
    tmp_path, postgres
):
    url = world.new_database(postgres)
    with crashing.server(tmp_path, url) as team:
        options = ("up", "--no-console", "--port", str(stack.free_port()))
        same_folder = stack.cli(*options, cwd=tmp_path)
        same_database = stack.cli(
            *options, cwd=tmp_path, SIGNOFF_HOME="other", SIGNOFF_STATE_URL=url
        )
        team.parent.kill()
        stack.eventually(lambda: stack.is_gone(team.server), 10)

    for refused in (same_folder, same_database):
        assert (refused.returncode, "Another `signoff up` is using" in refused.stderr) == (1, True)
