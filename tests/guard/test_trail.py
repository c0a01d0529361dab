"""Every decision is on record, and no client can change the record."""

import asyncio
import contextlib
import csv
import io
import json
import sqlite3
from datetime import datetime

import pytest
from langgraph_sdk import get_client

from signoff import Approve, Desk, Edit, Refused, Reject, RunFailed, Stale
from signoff.reviews.events import DecidedAction
from tests.support import stack
from tests.support.foreign import script
from tests.support.talk import ask, user, waiting
from tests.support.team import ROLES, TWO_DBAS, reply

YES = {"resume": {"decisions": [{"type": "approve"}]}}


async def test_it_tells_who_did_what_under_which_rule_and_outlives_the_thread(team, desks, sdks):
    team.configure(TWO_DBAS + 'name = "two pairs of eyes"\n')
    review = await ask(desks["asker"], "batched", script("旧"))
    await reply(sdks["reviewer"].runs.create(review.thread_id, "batched", command=YES))
    (edited,) = (await desks["dba"].decide(review, Edit(n="新"))).waiting
    run = (await desks["dba2"].decide(edited, Approve())).run
    with pytest.raises(Stale):
        await desks["dba3"].decide(edited, Reject("too late"))
    story = team.story(review)
    await sdks["asker"].threads.delete(review.thread_id)

    refused, _, applied, lost = team.trail(review)
    assert story == [
        ("reviewer", "attempt", "refused"),
        ("dba", "vote", "counted"),
        ("dba2", "decision", "applied"),
        ("dba3", "decision", "lost"),
    ]
    assert applied.actions == (
        DecidedAction("act", "approve", {"n": "旧"}, {"n": "新"}, by=("dba", "dba2")),
    )
    assert (applied.requester, applied.approvers) == ("asker", ("dba", "dba2"))
    assert (applied.run_id, applied.result, applied.self_declared) == (run.id, "success", False)
    assert refused.rules == applied.rules == lost.rules == ("rule 1 (two pairs of eyes): 2 × dba",)
    assert lost.actions == (DecidedAction("act", "reject", {"n": "新"}, None, "too late"),)


async def test_state_edits_and_withdrawals_are_on_it(team, desks):
    review = await ask(desks["asker"], "stops", {"note": "old"})
    await desks["reviewer"].decide(review, Edit.state({"note": "new"}))
    await ask(desks["asker"], "stops", {"note": "again"}, thread_id=review.thread_id)

    assert team.story(review) == [
        ("reviewer", "state edit", "applied"),
        ("asker", "withdrawal", "applied"),
    ]
    assert team.trail(review)[0].state == {"note": {"before": "old", "after": "new"}}


async def test_nobody_can_plant_a_vote_or_an_entry_where_an_import_would_find_it(team, desks, sdks):
    team.configure(TWO_DBAS)
    review, debugger = await ask(desks["asker"], "batched", script(1)), sdks["debugger"]

    for place in (["signoff", "trail", "00000000"], ["SIGNOFF", "TRAIL"]):
        assert (await reply(debugger.store.put_item(place, "new", {}))).startswith(
            "403 Nobody can write"
        )
    forged = {"signoff_ballots": {review.id: {}}, "signoff_requesters": ["dba"]}
    kept = (await debugger.threads.update(review.thread_id, metadata=forged))["metadata"]

    assert ("signoff_ballots" in kept, kept["signoff_requesters"]) == (False, ["asker"])
    with pytest.raises(Refused, match="needs a role"):
        await anext(desks["asker"].trail())


async def test_the_exports_keep_chinese_and_hold_no_formula(team, desks):
    reasons = ["=1+1", " ＠SUM(A1)", '太贵了，"不行"\n-2', "长" * 40_000]
    review = await ask(desks["asker"], "batched", script([1, 2, 3, 4]))
    for position, reason in enumerate(reasons):
        decisions = [Reject(reason) if n == position else Approve() for n in range(4)]
        await desks["asker"].decide(review, *decisions)
    only = ["trail", "--thread", review.id, "--format"]

    team.cli_as("dba", *only, "csv", "-o", "trail.csv")
    lines = team.cli_as("dba", *only, "JSONL").stdout.splitlines()

    data = (team.folder / "trail.csv").read_bytes()
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert data.startswith(b"\xef\xbb\xbf")
    assert [row["by"] for row in rows] == ["asker"] * 4
    assert rows[-1]["reason"] == "'=1+1\n\n\n"
    assert (reasons[2] in rows[0]["reason"], len(rows[0]["reason"]) < 32_767) == (True, True)
    assert not [cell for row in rows for cell in row.values() if cell.strip()[:1] in set("=+-@＠")]
    assert [action["reason"] for action in json.loads(lines[0])["actions"]] == reasons


async def test_in_open_mode_the_server_records_every_client_as_self_declared(desk, sdk, server):
    first = await ask(desk, "batched", script(1, 2))
    await desk.decide(first, Approve())
    await sdk.runs.wait(first.thread_id, "batched", command=YES)
    await sdk.threads.update_state(first.thread_id, None, as_node="__end__")

    events = [event async for event in desk.trail(thread_id=first.thread_id)][::-1]

    assert [(e.by, e.self_declared, e.kind, e.outcome) for e in events] == [
        ("alice", True, "decision", "applied"),
        ("", True, "decision", "applied"),
        ("", True, "debugging", "admitted"),
    ]


async def test_with_no_guard_the_desk_records_what_it_can(stock):
    async with Desk(stock.url, name="张三") as desk:
        review = await ask(desk, "static", script(1))
        await desk.decide(review, Edit(n=2))
        with pytest.raises(Stale):
            await desk.decide(review, Approve())

        lost, applied = [event async for event in desk.trail(thread_id=review.id)]

    assert (applied.by, applied.self_declared, lost.outcome) == ("张三", True, "lost")
    assert applied.actions == (DecidedAction("act", "edit", {"n": 1}, {"n": 2}),)


async def test_a_desk_that_follows_records_what_other_clients_decide(stock):
    async with Desk(stock.url) as desk, get_client(url=stock.url, api_key=None) as sdk:
        graphs = ("batched", "static", "batched", "batched")
        edited, passed, superseded, deleted = reviews = await asyncio.gather(
            *(ask(desk, g, script(1)) for g in graphs)
        )
        while {review.id for review in reviews} - {e.id for e in (await desk.snapshot()).entries}:
            await asyncio.sleep(0.1)
        edit = {"type": "edit", "edited_action": {"name": "act", "args": {"n": 2}}}
        await sdk.runs.create(
            edited.thread_id, "batched", command={"resume": {"decisions": [edit]}}
        )
        await sdk.runs.create(passed.thread_id, "static")
        await sdk.runs.create(superseded.thread_id, "batched", input=user("[]"))
        await sdk.threads.delete(deleted.thread_id)
        while {review.id for review in reviews} & {e.id for e in (await desk.snapshot()).entries}:
            await asyncio.sleep(0.1)
        entries = [await anext(desk.trail(thread_id=review.id)) for review in reviews]

    assert [(e.by, e.kind, e.actions[0].decision, e.actions[0].approved) for e in entries] == [
        ("", "decision", "edit", {"n": 2}),
        ("", "decision", "approve", {"n": 1}),
        *[("", "withdrawal", "reject", None)] * 2,
    ]


async def test_each_change_and_vote_belongs_to_whoever_made_it(team, desks):
    team.configure(TWO_DBAS)
    review = await ask(desks["asker"], "batched", script([1, 2, 3]))
    ids, yes, since = [review.id], Approve(), review.since
    for name, decisions in (
        ("dba", [Edit(n=10), yes, Reject("no")]),
        ("dba2", [Edit(n=1), yes, yes]),
        ("dba", [Edit(n=10), yes, yes]),
        ("dba2", [yes, Edit(n=20), yes]),
    ):
        (review,) = (await desks[name].decide(review, *decisions)).waiting
        ids.append(review.id)
    await desks["dba3"].decide(review, yes, yes, yes)

    actions = team.trail(review)[-1].actions
    assert [(a.decision, a.outcome) for a in actions] == [("approve", "edit")] * 2 + [
        ("", "reject")
    ]
    assert [(m.by, m.decision, m.saw["n"], m.value["n"]) for m in actions[0].history] == [
        ("dba", "edit", 1, 10),
        ("dba2", "edit", 10, 1),
        ("dba", "edit", 1, 10),
        ("dba2", "approve", 10, 10),
        ("dba3", "approve", 10, 10),
    ]
    assert [m.by for m in actions[1].history if m.decision == "edit"] == ["dba2"]
    assert [(m.by, m.reason) for m in actions[2].history] == [("dba", "no")]
    assert (len(set(ids)), review.since) == (len(ids), since)
    assert sorted(value["n"] for _, value in team.effects(review)) == [10, 20]


async def test_each_entry_has_the_result_of_its_own_calls(team, desks):
    turns = [[["act", {"n": 1}]], [["act", {"wrong": 2}]], [["act", {"n": "flaky"}]]]
    review = await ask(desks["asker"], "batched", json.dumps(turns))

    for _ in range(2):
        (review,) = (await desks["reviewer"].decide(review, Approve())).waiting
    with pytest.raises(RunFailed):
        await desks["reviewer"].decide(review, Approve())

    team.story(review)
    first, second, third = (entry.result for entry in team.trail(review))
    assert (first, second[:17], third[:6]) == ("success", "error: act failed", "error:")


async def test_a_rejection_of_an_edit_shows_what_was_rejected(team, desks):
    team.configure(TWO_DBAS)
    (edited,) = (
        await desks["dba"].decide(await ask(desks["asker"], "static", script(1)), Edit(n=2))
    ).waiting

    await desks["dba2"].decide(edited, Reject("no"))

    (action,) = team.trail(edited)[-1].actions
    assert (action.proposed, action.seen) == ({"n": 1}, {"n": 2})
    assert 'reject (no) act {"n": 2}' in team.cli_as("dba", "trail", "--thread", edited.id).stdout


async def test_a_change_of_users_or_rules_is_on_it_and_so_is_what_follows(team, desks):
    team.configure(TWO_DBAS)
    proposed, voted = await asyncio.gather(
        *(ask(desks["asker"], "batched", script(n)) for n in (1, "voted"))
    )
    (edit,) = (await desks["dba3"].decide(proposed, Edit(n=666))).waiting
    await desks["dba"].decide(voted, Approve())

    rule = '[[rule]]\nwhen = "args.n == \'voted\'"\nroles = ["dba"]\n'
    team.configure(rule + TWO_DBAS, {k: v for k, v in ROLES.items() if k != "dba3"})

    with pytest.raises(Stale):
        await desks["dba"].decide(edit, Approve())
    (now,) = (await desks["dba"].thread(edit.thread_id)).reviews
    assert (now.actions[0].args, now.id in (proposed.id, edit.id)) == ({"n": 1}, False)
    assert "The edit that dba3 proposed is void" in team.trail(edit, kind="configuration")[0].detail
    change = next(e for e in team.trail(kind="configuration")[::-1] if not e.thread_id)
    assert change.detail == "Rule 1 was changed. User dba3 was removed. Rule 2 was added."
    assert change.state["rule 1"]["before"] == {"approvals": 2, "roles": ["dba"]}
    (ran,) = stack.eventually(lambda: team.trail(voted, outcome="applied"))
    assert (ran.kind, ran.by, ran.actions[0].by) == ("decision", "dba", ("dba",))


async def test_a_thread_that_is_deleted_while_it_waits_leaves_a_withdrawal(desk, sdk):
    review = await ask(desk, "batched", script(1))

    await sdk.threads.delete(review.thread_id)

    naive = datetime.fromisoformat("2020-01-01")
    (entry,) = [event async for event in desk.trail(thread_id=review.id, since=naive)]
    assert (entry.kind, entry.outcome, entry.actions[0].reason) == (
        "withdrawal",
        "applied",
        "The thread was deleted.",
    )
    assert review.id not in [each.id for each in await waiting(desk)]


def test_the_command_names_what_was_tampered_with(team):
    team.paused("batched", script(1))
    head = team.cli_as("dba", "trail", "--verify").stdout.split()[-1]
    with contextlib.closing(
        sqlite3.connect(team.folder / ".signoff/ledger.db", isolation_level=None)
    ) as ledger:
        ledger.execute("UPDATE signoff_events SET content = content || ' ' WHERE seq = 1")
        tampered = team.cli_as("dba", "trail", "--verify")
        ledger.execute("UPDATE signoff_events SET content = trim(content) WHERE seq = 1")

    assert (tampered.returncode, "Event 1 (policy.loaded" in tampered.stdout) == (1, True)
    assert [
        team.cli_as("dba", "trail", "--verify", "--head", h).returncode for h in (head, "0" * 64)
    ] == [0, 1]
