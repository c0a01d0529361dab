"""`kill -9` between every two steps of every kind of decision, and a restored backup."""

import asyncio
import contextlib
import json
import sqlite3
from collections import Counter

import pytest

from signoff import Approve, Desk, Edit, Reject, Respond, SignoffError, Stale
from signoff.reviews.ledger_notes import RESTORED
from tests.support import crashing, stack, world
from tests.support.foreign import script
from tests.support.talk import run
from tests.support.team import token

pytestmark = pytest.mark.slow

EXPIRES = '[[rule]]\nwhen = "has(args.n) && string(args.n) == \'late\'"\nexpires = "1s"\n'


def deciding(*decisions, **options):
    return lambda desks, review: desks["admin"].decide(review, *decisions, wait=False, **options)


def expiring(desks, review):
    return desks["admin"].enforce(review)


def withdrawing(desks, review):
    return desks["asker"].start(review.graph, "[]", thread_id=review.thread_id)


NOTE = {"note": "old"}
KINDS = {
    "approve": ("batched", script(1), deciding(Approve())),
    "approve a breakpoint": ("static", script(1), deciding(Approve())),
    "edit": ("batched", script(1), deciding(Edit(n=2))),
    "edit one of two calls": ("per_call", script([1, 3]), deciding(Edit(n=2))),
    "edit at a breakpoint": ("static", script(1), deciding(Edit(n=2))),
    "edit the state": ("stops", NOTE, deciding(Edit.state({"note": "new"}))),
    "edit the state and answer": ("question", NOTE, deciding(Respond(1), state={"note": "new"})),
    "reject": ("batched", script(1), deciding(Reject("no"))),
    "reject, which ends the run": ("nested_stop", NOTE, deciding(Reject("no"))),
    "expire": ("batched", script("late"), expiring),
    "withdraw": ("batched", script(1), withdrawing),
}


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.long)])
def team(request, tmp_path_factory):
    url = (
        "" if request.param == "sqlite" else world.new_database(request.getfixturevalue("postgres"))
    )
    with crashing.server(tmp_path_factory.mktemp("deliveries"), url, parking=True) as running:
        yield running


@contextlib.asynccontextmanager
async def desks_of(team):
    async with (
        Desk(team.url, token=token("admin")) as admin,
        Desk(team.url, token=token("asker")) as asker,
    ):
        yield {"admin": admin, "asker": asker}


async def until(check):
    return await asyncio.to_thread(stack.eventually, check)


async def how_it_stands(team, desk, thread_id):
    """Once nothing runs: its effects, what waits, its results, and what was applied to it."""
    while (thread := await desk.thread(thread_id)).run:
        await asyncio.sleep(0.2)
    waiting = [(r.kind, r.next, [a.args for a in r.actions], r.error) for r in thread.reviews]
    results = [(m.status, m.text) for m in thread.messages if m.call]
    applied = [e.kind async for e in desk.trail(thread_id=thread_id, outcome="applied")]
    return team.effects(thread_id), waiting, results, len(thread.open_calls), applied


@pytest.mark.heavy
async def test_a_decision_is_whole_or_has_not_happened(team):
    async def pause(desks, kinds):
        threads = await asyncio.gather(*(run(desks["asker"], *KINDS[kind][:2]) for kind in kinds))
        return [thread.reviews[0] for thread in threads]

    async def send(desks, kind, review):
        with contextlib.suppress(SignoffError):  # the rule may expire it first
            await KINDS[kind][2](desks, review)

    def plan(steps):
        (team.folder / "steps.log").write_text("")
        (team.folder / "parking.json").write_text(json.dumps(steps))
        team.configure(EXPIRES).trail(kind="configuration")  # which is no step of a decision

    def reached():
        lines = (team.folder / "steps.log").read_text().splitlines()
        return dict(sorted((thread_id, int(step)) for thread_id, step in map(str.split, lines)))

    team.emptied()
    async with desks_of(team) as desks:
        # First each kind is left to finish, to count its steps and to see what whole is.
        once = dict(zip(KINDS, await pause(desks, KINDS), strict=True))
        untouched = {
            k: await how_it_stands(team, desks["admin"], r.thread_id) for k, r in once.items()
        }
        await asyncio.sleep(1)
        plan({review.thread_id: 0 for review in once.values()})
        await asyncio.gather(*(send(desks, kind, review) for kind, review in once.items()))
        await until(lambda: all(team.trail(review, outcome="applied") for review in once.values()))
        whole = {k: await how_it_stands(team, desks["admin"], r.thread_id) for k, r in once.items()}
        cuts = [(k, step + 1) for k, r in once.items() for step in range(reached()[r.thread_id])]

        team.configure()
        reviews = dict(zip(cuts, await pause(desks, [kind for kind, _ in cuts]), strict=True))
        await asyncio.sleep(1)
        plan(parked := {review.thread_id: step for (_, step), review in reviews.items()})
        sending = [asyncio.create_task(send(desks, kind, r)) for (kind, _), r in reviews.items()]
        await until(lambda: reached() == parked)
        await asyncio.sleep(1.5)  # for the runs that have been sent, which are not under test
        for task in sending:
            task.cancel()
        (team.folder / "parking.json").unlink()
        await asyncio.to_thread(team.restart)

    await until(lambda: not team.trail(outcome="admitted", kind="decision"))
    await until(
        lambda: (
            len(team.trail(kind="expiry", outcome="applied"))
            > Counter(k for k, _ in cuts)["expire"]
        )
    )
    await until(lambda: not team.trail(outcome="admitted"))
    async with desks_of(team) as desks:
        for (kind, step), review in reviews.items():
            expected = untouched if step == 1 and kind != "expire" else whole

            assert await how_it_stands(team, desks["admin"], review.thread_id) == expected[kind], (
                kind,
                step,
            )
    assert min(Counter(kind for kind, _ in cuts).values()) >= 3
    assert all(whole[kind] != untouched[kind] for kind in KINDS)


TWO = '[[rule]]\ngraph = "batched"\napprovals = 2\n'
BY_RULE = '[[rule]]\ngraph = "per_call"\napprovals = 0\n'


@pytest.mark.parametrize("head_too", [False, pytest.param(True, marks=pytest.mark.long)])
@pytest.mark.heavy
async def test_a_restored_backup_repeats_nothing(team, head_too):
    if team.env["SIGNOFF_STATE_URL"]:
        pytest.skip("The backup is made with SQLite's own command.")
    home, backup = team.emptied(TWO).folder / ".signoff", sqlite3.connect(":memory:")
    async with desks_of(team) as desks:
        graphs, admin = ("batched", "per_call", "once_static", "static"), desks["admin"]
        threads = await asyncio.gather(
            *(run(desks["asker"], g, script(n)) for n, g in enumerate(graphs))
        )
        voted, by_rule, under_way, open_delivery = reviews = [each.reviews[0] for each in threads]
        await admin.decide(voted, Approve())
        (team.folder / "hold").touch()
        await admin.decide(under_way, Approve(), wait=False)
        (team.folder / "parking.json").write_text(json.dumps({open_delivery.thread_id: 2}))
        parked = asyncio.create_task(admin.decide(open_delivery, Approve()))
        await until(lambda: team.effects(under_way) and team.trail(open_delivery))
        with contextlib.closing(sqlite3.connect(home / "state.db")) as database:
            database.backup(backup)
        head = (home / "ledger-head.json").read_text()
        for name in ("hold", "parking.json"):
            (team.folder / name).unlink()
        with team.configure(TWO + BY_RULE).blocking("reviewer") as second:
            second.decide(voted, Approve())
        await until(lambda: team.effects(by_rule))
        parked.cancel()
    team.kill()
    with contextlib.closing(sqlite3.connect(home / "state.db")) as database:
        backup.backup(database)
    if head_too:
        (home / "ledger-head.json").write_text(head)
    before = team.acts()

    team.start(*["--restored"] * head_too)

    with team.blocking("reviewer") as desk:
        waiting = {review.thread_id: review for review in desk.waiting()}
        with pytest.raises(Stale):  # as it was sent before the restore
            desk.decide(voted.id, Approve())
        assert desk.decide(waiting[voted.thread_id], Approve()).status == "counted"
        desk.decide(waiting[by_rule.thread_id], Reject("It has run."))
        assert [m.unknown for m in desk.thread(by_rule.thread_id).messages if m.call] == [True]
        assert desk.verify_trail().problem == ""
    assert "is from a backup" in (team.folder / "printed.txt").read_text()
    for review in reviews:
        now = waiting[review.thread_id]
        assert RESTORED in (*now.warnings, now.error), review.graph
    await asyncio.sleep(1)
    assert sorted(team.acts()) == sorted(before) == [0, 1, 2]
    assert (len(team.trail(kind="restore")) > 0, team.trail(open_delivery)[0].unknown) == (
        True,
        True,
    )
