"""Events are chained, and the trail is a view of them."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from signoff.errors import SignoffError
from signoff.ledger import erasing, events, trail
from signoff.reviews.events import Event

FORGED = "SELECT {}, type, at, thread_id, review_id, entry, content, salt, digest, hash"
COPY = f"INSERT INTO signoff_events {FORGED} FROM signoff_events WHERE seq = 1"
# What is done to five events, the first that is then named, and what is said of it.
TAMPERING = {
    "content": (["UPDATE signoff_events SET content = '{}' WHERE seq IN (3, 4)"], 3, "changed"),
    "emptied": (
        ["UPDATE signoff_events SET content = NULL, salt = NULL WHERE seq = 2"],
        2,
        "changed",
    ),
    "time": (["UPDATE signoff_events SET at = '2001' WHERE seq = 2"], 2, "changed"),
    "thread": (["UPDATE signoff_events SET thread_id = 'x' WHERE seq = 5"], 5, "changed"),
    "the first": (["DELETE FROM signoff_events WHERE seq = 1"], 1, "removed"),
    "a middle one": (["DELETE FROM signoff_events WHERE seq = 3"], 3, "removed"),
    "the last two": (["DELETE FROM signoff_events WHERE seq > 3"], 4, "removed"),
    "at the end": ([COPY.format(6)], 6, "inserted"),
    "in the middle": (
        [
            "UPDATE signoff_events SET seq = -seq - 1 WHERE seq >= 3",
            "UPDATE signoff_events SET seq = -seq WHERE seq < 0",
            COPY.format(3),
        ],
        3,
        "inserted",
    ),
}


@pytest.fixture
async def five(ledger):
    await ledger.write(lambda tx: [events.append(tx, "test", {"n": n}) for n in range(5)])
    return await ledger.read(events.verify, "")


async def test_the_first_event_that_was_tampered_with_is_named(ledger, five):
    for name, (statements, seq, word) in TAMPERING.items():

        def tampered(tx, statements=statements):
            with tx.connection.begin_nested() as undone:
                for statement in statements:
                    tx.run(sa.text(statement))
                found = events.verify(tx, "")
                undone.rollback()
            return found

        found = await ledger.write(tampered)

        assert (found.seq, f"Event {seq} " in found.problem, word in found.problem) == (
            seq,
            True,
            True,
        ), name
    assert (await ledger.read(events.verify, five.head)) == five


async def test_a_damaged_event_is_named_to_whoever_reads_it(ledger):
    await ledger.write(trail.add, Event("vote", "counted", "alice", False, "t"))
    await ledger.write(lambda tx: tx.run(sa.text("UPDATE signoff_events SET content = 'oops'")))

    with pytest.raises(SignoffError, match="Event 1 in the ledger is damaged"):
        await ledger.read(trail.get, 1)


async def test_only_a_head_that_was_kept_shows_a_chain_that_was_written_anew(ledger, five):
    def rewrite(tx):
        tx.run(sa.text("DELETE FROM signoff_events"))
        tx.head = replace(tx.head, seq=0, hash="")
        events.append(tx, "test", {})

    await ledger.write(rewrite)

    assert (await ledger.read(events.verify, "")).problem == ""
    assert "No event has the hash" in (await ledger.read(events.verify, five.head)).problem


async def test_what_comes_of_an_entry_is_a_later_event_and_the_filters_follow_it(ledger):
    entries = [
        Event("decision", "admitted", "Rare" if n % 9 == 0 else "often", True, "")
        for n in range(20)
    ]
    numbers = await ledger.write(lambda tx: [trail.add(tx, entry) for entry in entries])
    first = await ledger.read(events.after, 0, "", None, 1)
    entries[0] = await ledger.write(trail.amend, numbers[0], "review.approved", outcome="applied")

    async def read(since=None, **wanted):
        found, cursor = [], None
        while True:
            page = await ledger.read(trail.page, wanted, since, 3, cursor and int(cursor))
            found += page.items
            if not (cursor := page.next):
                return found[::-1]

    assert await read() == entries
    assert await read(by="rare") == entries[::9]
    assert await read(by="rare", outcome="admitted") == entries[9::9]
    assert await read(outcome="applied") == entries[:1]
    assert await read(since=entries[15].at) == entries[15:]
    assert await ledger.read(events.after, 0, "", None, 1) == first


async def test_an_entry_is_erased_whole_by_when_it_began_and_the_chain_holds(ledger):
    old, new = (
        Event("decision", "admitted", "ann", False, "t", datetime(year, 1, 1, tzinfo=UTC))
        for year in (2001, 2003)
    )
    scope = erasing.Scope(datetime(2002, 1, 1, tzinfo=UTC))

    def erase(tx):
        trail.amend(tx, trail.add(tx, old), "run.failed", result="error: a secret")
        trail.add(tx, new)
        assert erasing.threads_with_content(tx, scope.before) == {"t"}
        numbers = erasing.erase(tx, "t", scope)
        trail.add(tx, Event("erasure", "applied", "root", False, ""), events=numbers)

    await ledger.write(erase)

    entries = (await ledger.read(trail.page, {"thread_id": "t"}, None, 9, None)).items
    assert [(e.kind, e.by, e.result) for e in entries] == [
        ("decision", "ann", ""),
        ("erased", "", ""),
    ]
    assert len((await ledger.read(trail.page, {"by": "ann"}, None, 9, None)).items) == 1
    assert (await ledger.read(events.verify, "")).problem == ""
    assert await ledger.read(erasing.threads_with_content, scope.before) == set()
