"""Importing format 1, where it goes wrong. `durable/test_releases.py` opens the samples."""

import json
import subprocess
import sys
import uuid

import pytest
from langgraph_sdk import get_client

from signoff import Desk, Refused, SignoffError
from signoff.ledger import key_values
from signoff.service import upgrade
from signoff.service.context import Service
from tests.support import stack, web

VOLUME = (*upgrade.TRAIL, "00000000")
KILLED_MIDWAY = """
import os
from signoff.cli import app
from signoff.ledger import trail

add = trail.add
trail.add = lambda tx, *given: os.kill(os.getpid(), 9) if tx.head.seq == 2 else add(tx, *given)
app()
"""


@pytest.fixture
async def old(stock):
    """A client of a server whose store has five entries of format 1."""
    async with get_client(url=stock.url, api_key=None) as client:
        for n in range(5):
            entry = {"kind": "repair", "outcome": "applied", "by": f"p{n}", "self_declared": True}
            entry |= {"thread_id": str(uuid.uuid4()), "at": f"2026-01-0{n + 1}T00:00:00+00:00"}
            await client.store.put_item(VOLUME, str(n), {"format": 1, "event": json.dumps(entry)})
        yield client
        for n in range(5):
            await client.store.delete_item(VOLUME, str(n))


@pytest.mark.usefixtures("old")
@pytest.mark.heavy
def test_an_import_that_is_killed_happens_again_and_then_never(stock, where, tmp_path):
    ledger = {"SIGNOFF_LEDGER_URL": where if isinstance(where, str) else f"sqlite:///{where}"}
    command = ["trail", "--url", stock.url, "--format", "jsonl"]

    killed = subprocess.run(
        [sys.executable, "-c", KILLED_MIDWAY, *command], env=stack.environment(**ledger)
    )

    assert killed.returncode == -9
    for _ in range(2):
        lines = stack.cli(*command, cwd=tmp_path, **ledger).stdout.splitlines()
        assert [json.loads(line)["by"] for line in lines] == ["p4", "p3", "p2", "p1", "p0"]


@pytest.mark.parametrize("what", ["entry 3", "vote on thread"])
async def test_a_newer_entry_or_vote_is_refused_by_name(stock, old, ledger, what):
    newer = {"format": 7}
    votes = {upgrade.BALLOTS: {"id": newer}} if "vote" in what else {}
    thread = await old.threads.create(metadata=votes)
    if not votes:
        await old.store.put_item(VOLUME, "3", newer)

    with pytest.raises(SignoffError, match=f"{what}.* is in format 7.*Upgrade Signoff"):
        await upgrade.import_once(Service(ledger, old, governed=True))

    await old.threads.delete(thread["thread_id"])
    assert (ledger.head.seq, await ledger.read(key_values.get, "imported")) == (0, None)


async def test_a_server_with_the_guard_of_format_1_is_refused():
    def guarded(request):
        if request.path.startswith("/store/items"):
            return request.reply({"detail": "{}"}, 202)
        return request.reply({"detail": "Not Found"}, 404)

    with web.serve(guarded) as url:
        async with Desk(url) as desk:
            with pytest.raises(Refused, match="guard of an earlier Signoff. Upgrade"):
                await desk.policy()
