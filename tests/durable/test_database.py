"""The state database, without a server: what it will not run, and what cannot stop it."""

import asyncio
import contextlib
import copy
import dataclasses
import enum
import pickle
import random
import secrets
import sys
import threading
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import ormsgpack
import pytest
import sqlalchemy as sa
from langchain.messages import AIMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.types import Interrupt, Send
from pydantic import BaseModel, SecretStr

from signoff import SignoffError
from signoff.durable import databases, schema
from signoff.durable.databases import Outage
from signoff.durable.registry import Registry
from signoff.durable.retry import Retry
from signoff.durable.saver import Saver
from signoff.durable.serializer import Serializer
from signoff.durable.store import Store
from signoff.durable.tables import Tables
from tests.durable.checks import Trap, nested
from tests.support import stack, world

CONFIG = {"configurable": {"thread_id": "the-thread", "checkpoint_ns": "", "checkpoint_id": "1"}}


class Size(enum.Enum):
    LARGE = "large"


class Point(NamedTuple):
    x: int


@dataclasses.dataclass
class Parcel:
    size: Size


class Invoice(BaseModel):
    total: Decimal


def calling(module, name, *arguments, code=1):
    """Msgpack that asks LangGraph to make this call."""
    return ormsgpack.Ext(code, ormsgpack.packb([module, name, arguments]))


def load(value, **serde):
    return Serializer(serde).loads_typed(("msgpack", ormsgpack.packb(value)))


def again(value, **serde):
    return Serializer(serde).loads_typed(Serializer(serde).dumps_typed(value))


async def loaded(database):
    registry = Registry(database, Tables())
    await registry.load()
    return registry


def row(**more):
    ids = {"thread_id": uuid.uuid4(), "run_id": uuid.uuid4()}
    return ids | {"status": "interrupted", "updated_at": datetime.now(UTC), "metadata": {}} | more


def test_pickle_is_neither_written_nor_read_unless_it_is_asked_for(tmp_path):
    with pytest.raises(TypeError, match=r"Fraction.*\"pickle_fallback\": true"):
        Serializer({}).dumps_typed(Fraction(1, 3))
    with pytest.raises(ValueError, match='"pickle_fallback": true'):
        Serializer({}).loads_typed(("pickle", pickle.dumps(Trap(tmp_path / "ran"))))

    assert not (tmp_path / "ran").exists()
    assert again(Fraction(1, 3), pickle_fallback=True) == Fraction(1, 3)


def test_one_s_own_classes_come_back_as_they_were():
    state = {
        "anything": [Parcel(Size.LARGE), Invoice(total=Decimal("1.10")), Point(1), {Size.LARGE}],
        "others": [SecretStr("s"), Path("/a"), datetime.now(UTC), uuid.uuid4()],
        "langgraph": [AIMessage("hi"), Send("node", Point(2)), Interrupt(Point(3), id="1")],
    }

    assert repr(again(state)) == repr(state)


def test_stored_msgpack_calls_no_function_and_no_class_that_does_more_than_hold_data(tmp_path):
    file = str(tmp_path / "ran")
    calls = [calling("builtins", "open", file, "w"), calling("io", "FileIO", file, "w")]
    inside = ormsgpack.Ext(2, ormsgpack.packb([__name__, "Parcel", {"size": calls}]))

    assert load([calls, inside]) == [[[file, "w"]] * 2, Parcel([[file, "w"]] * 2)]
    assert list(tmp_path.iterdir()) == []


def test_a_module_is_imported_only_for_a_class_that_it_defines(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "a_script.py").write_text("main = print")
    (tmp_path / "late.py").write_text("import enum\nclass Late(enum.Enum):\n    ONE = 1")

    assert load([calling("a_script", "main", 1), calling("a_script.x", "Y", 1)]) == [[1], [1]]
    assert "a_script" not in sys.modules
    assert load(calling("late", "Late", 1)) is sys.modules.pop("late").Late.ONE


def test_a_project_s_own_list_of_classes_is_the_only_one():
    listed = [[__name__, "Point"]]

    kept = again([Point(1), Size.LARGE], allowed_msgpack_modules=listed)

    assert repr(kept) == "[Point(x=1), 'large']"


@pytest.mark.parametrize("where", ["checkpoint", "write"])
async def test_a_database_with_a_pickle_opens_only_if_that_is_asked_for(open_database, where):
    async with open_database(pickle_fallback=True) as database:
        saver = Saver(Retry(database, await loaded(database)))
        if where == "write":
            await saver.aput_writes(CONFIG, [("share", Fraction(1, 3))], "task")
        else:
            checkpoint = empty_checkpoint() | {"channel_values": {"share": Fraction(1, 3)}}
            await saver.aput(CONFIG, checkpoint, {}, {"share": "1"})

    with pytest.raises(SignoffError, match=r"such as the-thread.*\"pickle_fallback\": true"):
        async with open_database():
            pass
    async with open_database(pickle_fallback=True):
        pass


async def test_the_server_s_rows_run_no_code_either(open_database, tmp_path):
    file = tmp_path / "ran"
    change = schema.registry.update()
    async with open_database(pickle_fallback=True) as database:
        registry = await loaded(database)
        registry.tables["threads"].append(row())
        await registry.flush()

        call = calling("builtins", "open", str(file), "w")
        await database.execute(change.values(data=ormsgpack.packb(row(values=call))))
        await loaded(database)
        await database.execute(change.values(encoding="pickle", data=pickle.dumps(Trap(file))))
        with pytest.raises(SignoffError, match="of signoff_registry is damaged"):
            await loaded(database)

    assert not file.exists()


async def test_no_row_stops_the_others_from_being_saved(open_database):
    loop = {}
    loop["a"] = loop["b"] = loop
    odd = [nested(levels) for levels in (251, 252, 253, 254, 255, 5000)]
    odd += [threading.Lock(), {frozenset(): 1}, {"\ud800": 1}, 2**70, loop]
    async with open_database() as database:
        registry = await loaded(database)
        for value in odd:
            holder = {"odd": value, "kept": 1}
            pauses = {"task": [{"id": "1", "value": holder}]}
            registry.tables["threads"].append(row(values=holder, interrupts=pauses))
            registry.tables["runs"].append(row(kwargs={"context": holder, "config": [holder]}))
            registry.tables["assistants"].append(row(context=holder))
        registry.tables["threads"].append(usual := row(values={"kept": 1}))
        await registry.flush()

        lists = (await loaded(database)).tables

    assert usual in lists["threads"]
    kept = [each["values"] for each in lists["threads"] if each != usual]
    kept += [each["kwargs"]["context"] for each in lists["runs"]]
    kept += [each["context"] for each in lists["assistants"]]
    assert [holder["kept"] for holder in kept] == [1] * 3 * len(odd)
    # A part of a pause would be listed as a review that the thread does not have.
    assert [each for each in lists["threads"] if each.get("interrupts")] == []


async def test_exactly_what_changed_is_saved_even_if_a_commit_or_its_reply_is_lost(open_database):
    dice, written = random.Random(1), []

    async def unreliable(*statements):
        written.append(sum(statement.is_delete for statement in statements))
        lost = dice.choice(["commit", "reply", None, None]) if written[-1] else None
        found = [] if lost == "commit" else await database.execute(*statements)
        if lost:
            raise Outage
        return found

    async def saved():
        while any(table.changes for table in tables.values()):
            with contextlib.suppress(Outage):
                await registry.flush()

    async with open_database() as database:
        registry = await loaded(SimpleNamespace(execute=unreliable))
        tables = registry.tables
        for step in range(200):
            rows = tables[kind := dice.choice(["threads", "runs", "crons"])]
            at = dice.randrange(len(rows)) if rows else None
            match dice.randrange(9) if rows else None:  # each as the server does it
                case 0:
                    rows[at]["status"] = str(step)
                case 1:
                    rows[at].update({"values": step})
                case 2:
                    rows[at] = copy.deepcopy(rows[at]) | {"metadata": {"step": step}}
                case 3:
                    rows.pop(at)["status"] = "changed after it was deleted"
                case 4:
                    tables[kind] = [each for each in rows if each is not rows[at]]
                case _:
                    rows.append(row())
            if step % 3 == 0:
                with contextlib.suppress(Outage):
                    await registry.flush()
        await saved()
        tables["threads"][0]["status"] = "idle"
        await saved()

        for kind, rows in (await loaded(database)).tables.items():
            assert rows.by_key == tables[kind].by_key
    assert (len(tables["threads"]) > 5, written[-1]) == (True, 1)


async def test_a_value_that_postgres_refuses_is_no_outage(postgres):
    async with databases.Postgres(
        world.new_database(postgres), Serializer({})
    ).opened() as database:
        registry = await loaded(database)
        with pytest.raises(ValueError, match="cannot take this"):
            await Store(Retry(database, registry)).aput(("a",), secrets.token_hex(9999), {})

    assert not registry.failing


async def test_saves_that_wait_their_turn_are_no_outage(open_database):
    async with open_database() as database:
        saver = Saver(Retry(database, registry := await loaded(database)))
        configs = [{"configurable": {"thread_id": f"{n}", "checkpoint_ns": ""}} for n in range(500)]
        await asyncio.gather(*(saver.aput(each, empty_checkpoint(), {}, {}) for each in configs))
        saved = await database.execute(sa.text("SELECT count(*) FROM checkpoints"))

    assert (saved, registry.failing) == ([(500,)], False)


def test_postgres_works_on_a_loop_that_cannot_watch_sockets(postgres):
    class AsOnWindows(asyncio.SelectorEventLoop):
        def add_reader(self, *_):
            raise NotImplementedError

        add_writer = add_reader

    async def work():
        async with databases.Postgres(url, Serializer({})).opened() as database:
            store = Store(Retry(database, await loaded(database)))
            await store.aput(("a",), "key", {"n": 1})
            return (await store.aget(("a",), "key")).value

    url = world.new_database(postgres)
    with asyncio.Runner(loop_factory=AsOnWindows) as runner:
        assert runner.run(work()) == {"n": 1}


@pytest.mark.parametrize(
    "rest", ["%zz@127.0.0.1:{port}/db", "@127.0.0.1:{port}/db?wrong=1", "@127.0.0.1:{port}/db"]
)
async def test_a_wrong_address_is_named_without_its_password(rest):
    url = f"postgresql://user:hunter2{rest.format(port=stack.free_port())}"
    with pytest.raises(SignoffError, match="SIGNOFF_STATE_URL cannot be used") as raised:
        async with databases.Postgres(url, Serializer({})).opened():
            pass

    assert "hunter2" not in str(raised.value)
    assert ("percent-encode" in str(raised.value)) == (rest != "@127.0.0.1:{port}/db")


async def test_a_newer_release_s_data_is_refused(open_database):
    async with open_database() as database:
        registry = await loaded(database)
        registry.tables["threads"].append(row())
        await registry.flush()
        await database.execute(schema.registry.update().values(format=999))

        with pytest.raises(SignoffError, match="A newer Signoff"):
            await loaded(database)


async def test_a_damaged_database_is_named_and_left_as_it_is(tmp_path):
    (file := tmp_path / "state.db").write_bytes(b"no database" * 500)

    with pytest.raises(
        SignoffError, match=r"state\.db cannot be used, and may need to be restored"
    ):
        async with databases.Sqlite(file, Serializer({})).opened():
            pass

    assert file.read_bytes() == b"no database" * 500
