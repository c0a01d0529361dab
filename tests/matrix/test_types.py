"""An edit changes what was edited and nothing else, in value and in type, or it is refused."""

import asyncio
import random

import pytest

from signoff import Approve, Invalid, Respond
from tests.support.talk import ask

PLAIN = ["text", "digits", "whole", "float", "flag", "null"]
TYPED = ["decimal", "half", "round", "bytes", "date", "time", "uuid", "set", "numbered"]
TYPED += ["guest", "room", "enum", "infinity", "nul"]
GRAPHS = ["typed_stop", "typed_question", "typed_nested"]
EDITS = {
    "note": lambda _: "new",
    "record": lambda old: old | {"to": "new"},
    "merged": lambda old: old | {"to": "new"},
    "items": lambda old: ["new", *old[1:]],
    "appended": lambda old: ["new", *old[1:]],
}


async def final_state(desk, server, review):
    """As Python writes each value, in the step that follows."""
    await desk.decide(review, Respond(1) if review.kind == "question" else Approve())
    ((_, state),) = server.effects(review)
    return state


@pytest.mark.long
async def test_any_edit_of_any_state_keeps_all_else_or_saves_nothing(desk, server, long):
    chance, at_once = random.Random(14), asyncio.Semaphore(4)
    # Each kind of value once, among others by chance, and states that are plain.
    mixes = [[kind, *chance.sample(PLAIN, 2)] for kind in TYPED]
    mixes += [chance.sample(PLAIN, 3) for _ in range(6)]
    mixes = mixes if long else mixes[server.ours :: 2]  # each server takes half

    async def one(leaves, graph, keys):
        review, untouched = await asyncio.gather(
            *(ask(desk, graph, {"leaves": leaves}) for _ in "ab")
        )
        expected, saved = await final_state(desk, server, untouched), []
        for key in keys:
            thread = await desk.thread(review.thread_id)
            try:
                edit = {key: EDITS[key](thread.state_at(review)[key])}
                (review,) = (await desk.save(review, edit)).waiting
            except Invalid:
                assert (await desk.thread(thread.id)).version == thread.version
            else:
                expected[key] = expected[key].replace("'old'", "'new'")
                saved.append(key)
        assert await final_state(desk, server, review) == expected, (leaves, graph, keys)
        return saved

    async def in_turn(case):
        async with at_once:
            return await one(*case)

    cases = [
        (mix, chance.choice(GRAPHS), [*chance.sample([*EDITS][1:], 2), "note"]) for mix in mixes
    ]
    done = await asyncio.gather(*map(in_turn, cases))
    for (leaves, graph, keys), saved in zip(cases, done, strict=True):
        assert "note" in saved
        if leaves[0] in PLAIN and (server.ours or graph == "typed_question"):
            assert saved == keys, "a plain state can be edited"


@pytest.mark.parametrize("graph", GRAPHS)
async def test_a_value_is_checked_by_the_schema_and_no_object_becomes_json(desk, server, graph):
    review = await ask(desk, graph, {"leaves": ["decimal"]})
    for edit, words in [
        ({"level": "hihg"}, "'hihg' is not one of"),
        ({"zip": 10115}, "zip does not fit"),
        ({"count": 3.0}, "3.0 is not of type 'integer'"),
        ({"guests": [{"name": "Wang", "age": 30}]}, "change its type"),
        ({"due": "2027-01-31"}, "change its type"),
        ({"one": 5}, "change its type"),
    ]:
        with pytest.raises(Invalid, match=words):
            await desk.save(review, edit)
    schema = await desk.state_schema(await desk.thread(review.thread_id), review)
    assert schema["properties"]["level"]["enum"] == ["low", "high"]
    (saved,) = (await desk.save(review, {"zip": "10115", "level": "high"})).waiting
    state = await final_state(desk, server, saved)
    assert [state[key] for key in ("zip", "level", "one")] == [
        "'10115'",
        "'high'",
        "Decimal('19.90')",
    ]


async def test_a_decimal_is_never_shown_rounded_and_what_is_listed_can_be_decided(desk, server):
    review = await ask(desk, "shows", {"note": ""})
    (listed,) = [each async for each in desk.waiting(graph="shows")]
    assert (listed, listed.value["long"]) == (review, "12345678901234567.89")
    await desk.decide(listed, Respond(True))
    assert server.effects(review) == [("ask", True)]
