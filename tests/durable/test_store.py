"""The store of `signoff up` beside LangGraph's in-memory one, which `langgraph dev` uses."""

import random

import pytest
import sqlalchemy as sa
from langgraph.store.base import ensure_embeddings
from langgraph.store.memory import InMemoryStore

from signoff.durable import schema
from signoff.durable.registry import Registry
from signoff.durable.retry import Retry
from signoff.durable.store import Store
from signoff.durable.tables import Tables

WORDS = ["tea", "coffee", "rain", "奶茶", "snow"]
FILTERS = [
    None,
    {"home": {"city": "Oslo"}},
    {"home": {"floor": {"$gte": 2}}},
    {"home.city": "Oslo"},
    {"城市": "北京", "kind": "a"},
    {"kind": "a", "done": True},
    {"kind": {"$ne": "a"}},
    {"kind": None},
    {"n": {"$gt": 9, "$lt": "100"}},
    {"n": 10.0},
    {"tags": ["x", "y"]},
    {"tags": '["x","y"]'},
]


@pytest.fixture
def asked():
    """The texts that the model was sent."""
    return []


@pytest.fixture
def index(asked):
    def embed(texts):
        asked.extend(texts)
        return [[random.Random(f"{text}{n}").random() for n in range(4)] for text in texts]

    return {"dims": 4, "embed": ensure_embeddings(embed), "fields": ["text"]}


def store_on(database, index, model="first"):
    return Store(Retry(database, Registry(database, Tables())), index, model)


async def test_it_finds_what_the_in_memory_store_finds(open_database, index):
    dice, theirs = random.Random(1), InMemoryStore(index=index)

    async def found(store, *namespace, **search):
        items = await store.asearch(namespace, **search)
        if search["query"] and search["limit"] < 99:  # the others come in no promised order
            return [(item.key, round(item.score, 6)) for item in items if item.score]
        return sorted((item.namespace, item.key, repr(item.score)[:8]) for item in items)

    async with open_database() as database:
        ours = store_on(database, index)
        for n in range(40):
            value = {"text": f"{dice.choice(WORDS)} {n}", "other": f"note {n}"}
            value |= {"n": dice.choice([9, 10, "50", 200]), "done": dice.random() < 0.5}
            value |= {"home": {"city": dice.choice(["Oslo", "Rome"]), "floor": n % 4}}
            value |= dice.choice(
                [{"kind": "a", "城市": "北京"}, {"tags": ["x", "y"]}, {"kind": "b"}]
            )
            place = dice.choice([("u", "1"), ("u", "10"), ("u_", "1")]), str(n)
            fields = dice.choice([None, None, False, ["other"]])
            for store in (ours, theirs):
                await store.aput(*place, value, index=fields)
                if n % 7 == 0:
                    await store.adelete(*place)

        for where in FILTERS:
            for query, limit, offset in [(None, 99, 0), ("tea", 99, 0), ("rain", 2, 1)]:
                search = {"filter": where, "query": query, "limit": limit, "offset": offset}
                for namespace in (["u"], ["u", "1"]):
                    expected = await found(theirs, *namespace, **search)
                    assert await found(ours, *namespace, **search) == expected, search
        assert len(await ours.asearch(("u",), filter=FILTERS[1], limit=99)) > 3


async def test_a_text_is_embedded_once_for_each_model_and_goes_with_its_item(
    open_database, index, asked
):
    async with open_database() as database:
        await store_on(database, index).aput(("u",), "1", {"text": "tea"})
        await store_on(database, index).aput(("u",), "2", {"text": "secret"}, index=False)
    async with open_database() as database:
        for model in ("first", "second", "second"):
            await store_on(database, index, model).asearch(("u",), query="?")
        await store_on(database, None).adelete(("u",), "1")

        assert asked == ["tea", "?", "tea", "?", "?"]
        assert await database.execute(schema.embeddings.select()) == []


async def test_what_langgraph_s_own_store_had_indexed_is_still_found(open_database, index, asked):
    async with open_database() as database:
        for key in ("indexed", "not indexed"):
            await store_on(database, None).aput(("u", "1"), key, {"text": key})
        await database.execute(
            sa.text("CREATE TABLE store_vectors (prefix TEXT, key TEXT, field_name TEXT)"),
            sa.text("INSERT INTO store_vectors VALUES ('u.1', 'indexed', '$')"),
        )
    async with open_database() as database:
        found = await store_on(database, index).asearch(("u",), query="indexed")

    assert [(item.key, item.score) for item in found] == [
        ("indexed", pytest.approx(1)),
        ("not indexed", None),
    ]
    assert "not indexed" not in asked
