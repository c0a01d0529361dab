"""Each limit on time that no other test passes, scaled down: the wait ends, and says why."""

import asyncio
import os
import socket
from types import SimpleNamespace

import pytest
from langchain.tools import ToolException

from graphs.tools import database, mail
from graphs.tools.sql import execute
from graphs.tools.sql_preview import preview_sql
from reviewer_ui import accounts
from signoff import Desk, Respond, SignoffError
from signoff.durable import databases, retry
from signoff.durable.serializer import Serializer
from signoff.runtime import connection, delivery
from tests.support.cap import capped
from tests.support.talk import run
from tests.test_records import ENDLESS


@pytest.fixture(autouse=True)
def cap():
    with capped():
        yield


async def test_a_mail_server_that_says_nothing(monkeypatch):
    monkeypatch.setattr(mail, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        os.environ["SIGNOFF_SMTP_URL"] = f"smtp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ToolException, match="Timed out.*Nothing was sent"):
            await mail.send_email.coroutine("a@example.com", "", "")


def test_a_write_that_does_not_end(any_database, monkeypatch):
    monkeypatch.setattr(database, "WRITE_SECONDS", 1)
    before = any_database.dump()
    with pytest.raises(ToolException, match="Rolled back.*limit of 1 s"):
        execute(f"DELETE FROM logs WHERE id < ({ENDLESS.format('max(i)')})", ())
    assert any_database.dump() == before


def test_a_sample_that_does_not_end_leaves_the_count(any_database, monkeypatch):
    monkeypatch.setattr(database, "READ_SECONDS", 0.5)
    shown = preview_sql({"query": f"UPDATE logs SET level = ({ENDLESS.format('max(i)')})"})
    assert (shown.parts, shown.sample) == ((16,), ())
    assert "held to their number alone" in shown.short


async def test_a_decision_on_a_thread_that_stays_busy(stock, monkeypatch):
    monkeypatch.setattr(delivery, "BUSY_SECONDS", 0.5)
    async with Desk(stock.url) as desk, connection.connect(stock.url, None) as sdk:
        first, second, _ = (await run(desk, "parallel", {"note": ""})).reviews
        answer = {"resume": {first.interrupt_id: 1}}
        held = await sdk.runs.create(first.thread_id, "parallel", command=answer, after_seconds=60)

        with pytest.raises(SignoffError, match="busy on this thread .* not sent"):
            await desk.decide(second, Respond(2))

        await sdk.runs.cancel(first.thread_id, held["run_id"])
    assert stock.effects(first) == []


async def test_a_run_whose_database_stays_out(tmp_path):
    gone = databases.Sqlite(tmp_path, Serializer({}))  # a folder, which SQLite cannot open
    tries = []

    async def work():
        tries.append(None)
        await gone.run(lambda _: None)

    waiting = retry.Retry(gone, SimpleNamespace(failing=False), 0.3)
    with pytest.raises(databases.Outage):
        await waiting({"configurable": {"run_id": "r"}}, work)
    assert len(tries) == 2


def test_a_sign_in_that_is_too_old():
    lasting, brief = accounts.Accounts(), accounts.Accounts(ticket_seconds=0)
    assert lasting.token(lasting.issue("token")) == "token"
    assert brief.token(brief.issue("token")) is None


async def test_an_idle_connection_is_given_up_before_the_server_closes_it(stock):
    async with connection.connect(stock.url, None) as client:
        first = await client.http.client.get("/ok")
        await asyncio.sleep(2.5)
        second = await client.http.client.get("/ok")

    assert first.extensions["network_stream"] is not second.extensions["network_stream"]
