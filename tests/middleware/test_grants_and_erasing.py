"""Under `signoff up`, with agents that keep records of their calls."""

import json
from datetime import UTC, datetime

import pytest

from signoff import Approve, Invalid
from tests.support import stack
from tests.support.foreign import script
from tests.support.talk import ask, run


@pytest.mark.parametrize("graph", ["gated", "gated_by_hand"])
async def test_a_call_that_a_grant_covers_does_not_pause(team, desks, sdks, graph):
    team.configure('[[rule]]\nwhen = "args.n > 100"\nroles = ["dba"]\n[[rule]]\ngrant = "1h"\n')
    review = await ask(desks["asker"], graph, script(1, 2, [3, 4], 500))

    outcome = await desks["reviewer"].decide(review, Approve(), grant="1h")

    assert sorted(value["n"] for _, value in team.effects(review)) == [1, 2, 3, 4]
    assert [each.actions[0].args for each in outcome.waiting] == [{"n": 500}]
    assert len(await sdks["asker"].runs.list(review.thread_id)) == 2
    granted = team.trail(review, kind="standing approval")
    assert [(e.by, e.grants) for e in granted] == [("reviewer", (outcome.grants[0].id,))] * 3


async def records(sdks, thread):
    return (await sdks["debugger"].store.search_items(["signoff", "calls", thread]))["items"]


async def settled(team, desks, name, n):
    review = await ask(desks[name], "gated", script(n))
    await desks["reviewer"].decide(review, Approve())
    team.story(review)
    return review


async def test_forgetting_a_person_leaves_others_and_what_waits_and_a_whole_chain(
    team, desks, sdks
):
    team.configure('[[rule]]\ntool = "act"\n')
    hers, other = (
        await settled(team, desks, "dba3", 7771),
        await settled(team, desks, "asker", 7772),
    )
    waits = await ask(desks["dba3"], "gated", script(7773))
    await desks["reviewer"].comment(hers, "About her")
    team.configure('[[rule]]\ntool = "act"\nroles = ["dba", "reviewer"]\n')
    await desks["dba3"].comment(other, "Her own words")
    head = (await desks["admin"].verify_trail()).head

    refused, unconfirmed = (team.cli_as(n, "forget", "--person", "DBA3") for n in ("dba", "admin"))
    assert (refused.returncode, unconfirmed.returncode) == (4, 2)
    assert await records(sdks, hers.thread_id)
    done = json.loads(team.cli_as("admin", "forget", "--person", "DBA3", "--yes", "--json").stdout)

    assert (done["records"], done["waiting"]) == (1, [waits.thread_id])
    assert [len(await records(sdks, each.thread_id)) for each in (hers, other)] == [0, 1]
    assert {(e.kind, e.by, e.actions) for e in team.trail(hers)} == {("erased", "", ())}
    assert [e.kind for e in team.trail(other)] == ["decision", "erased"]
    with pytest.raises(Invalid, match="not found"):
        await desks["admin"].record(hers)
    assert (await desks["admin"].verify_trail(head)).problem == ""
    stored = b"".join(each.read_bytes() for each in (team.folder / ".signoff").glob("state.db*"))
    assert (b"About her" in stored, b"Her own words" in stored) == (False, False)
    await sdks["dba3"].threads.update(hers.thread_id, metadata={"title": "read again"})
    await desks["reviewer"].decide(waits, Approve())
    assert (team.acts().count(7773), team.trail(hers, kind="unapproved")) == (1, [])


async def test_retention_erases_what_is_old_by_itself(team, desks, sdks):
    team.configure('[[rule]]\ntool = "free"\napprovals = 0\n')
    old = await run(desks["asker"], "gated", script(None))
    between = datetime.now(UTC)
    waits = await ask(desks["asker"], "gated", script(None, 1))
    await run(desks["asker"], "gated", script(None), thread_id=old.id)

    await desks["admin"].forget(before=between)
    assert [e.kind for e in team.trail(old.id)] == ["erased", "standing approval"]
    assert len(await records(sdks, old.id)) == 1
    file = team.folder / "signoff.toml"
    file.write_text('retention = "1s"\n' + file.read_text())
    stack.eventually(lambda: {e.kind for e in team.trail(old.id)} == {"erased"})

    assert [len(await records(sdks, each)) for each in (old.id, waits.thread_id)] == [0, 1]
    assert [e.kind for e in team.trail(waits)] == ["standing approval"]
    assert (team.trail(kind="erasure")[-1].by, (await desks["admin"].verify_trail()).problem) == (
        "retention",
        "",
    )
