"""A caller with only the SDK gets the desk's checks, and a developer keeps full power."""

import asyncio
import contextlib

import httpx
import pytest
from httpx import HTTPStatusError
from langgraph_sdk import get_client

from signoff import Edit, Reject, Respond
from signoff.runtime.connection import connect
from tests.support.foreign import script
from tests.support.talk import ask, run

APPROVE = {"type": "approve"}
YES = {"decisions": [APPROVE]}
INBOX = {"action_request": {"action": "pay", "args": {"n": 1}}, "config": {"allow_accept": True}}
CAMEL = {
    "actionRequests": [{"name": "pay", "args": {"n": 1}}],
    "reviewConfigs": [{"actionName": "pay", "allowedDecisions": ["edit"]}],
}


async def resume(sdk, review, answer, **options):
    made = await sdk.runs.create(
        review.thread_id, review.graph, command={"resume": answer}, **options
    )
    await sdk.runs.join(review.thread_id, made["run_id"])


async def refusal(work):
    with pytest.raises(HTTPStatusError) as raised:
        await work
    return f"{raised.value.response.status_code} {raised.value}"


def edit(name, key="edited_action"):
    return {"decisions": [{"type": "edit", key: {"name": name, "args": {"n": 2}}}]}


SHAPES = {
    "batched": (
        "batched",
        script(1),
        {
            "needs 1 decision (act) and got 2": {"decisions": [APPROVE] * 2},
            "must be {": [APPROVE],
            "must be one of": {"decisions": [{"type": "accept"}]},
            "not the tool": edit("free"),
        },
        {"decisions": [APPROVE | {"message": None, "note": "another client's"}]},
    ),
    "per call": ("per_call", script(1), {"must be one of": YES}, APPROVE),
    "camel": ("question", {"ask": CAMEL}, {"not allow": YES}, edit("pay", "editedAction")),
    "inbox": (
        "question",
        {"ask": INBOX},
        {"must be a list": "yes", "not allow": [{"type": "ignore"}]},
        [{"type": "accept", "args": None}],
    ),
    "schema": ("order", {"note": ""}, {"size": {"size": "big"}}, {"size": 2}),
    "falsy": ("question", {"note": ""}, {}, False),
    "subgraph": ("nested_agent", script(1), {"got 0": {"decisions": []}}, YES),
}


@pytest.mark.parametrize(("graph", "task", "bad", "good"), SHAPES.values(), ids=SHAPES)
async def test_a_malformed_answer_is_refused_and_a_good_one_still_works(
    desk, sdk, server, graph, task, bad, good
):
    review = await ask(desk, graph, task)

    for words, answer in bad.items():
        said = await refusal(resume(sdk, review, answer))
        assert said.startswith("422")
        assert words in said
    assert server.effects(review) == []
    await resume(sdk, review, good)

    assert server.effects(review)
    assert (await desk.thread(review.thread_id)).status == "idle"


async def test_a_stale_answer_does_not_pass_a_breakpoint(desk, sdk, server):
    review = await ask(desk, "question_then_stop", {"note": ""})
    await resume(sdk, review, {review.interrupt_id: "first"})

    for again in ({review.interrupt_id: "second"}, "second"):
        said = await refusal(resume(sdk, review, again))
        assert said.startswith("409")
        assert "at a breakpoint" in said

    assert server.effects(review) == [("ask", "first")]


async def test_an_answer_that_the_graph_refuses_can_be_corrected(desk, sdk, server):
    review = await ask(desk, "visit", {"note": ""})
    empty = sdk.http.post(
        f"/threads/{review.thread_id}/runs",
        json={"assistant_id": "visit", "command": {"resume": None}},
    )
    assert "The command is empty" in await refusal(empty)

    for day in ("2999-01-01", "2020-01-01"):
        command = {"resume": {"day": day}}
        await sdk.runs.wait(review.thread_id, "visit", command=command, raise_error=False)

    assert server.effects(review) == [("dated", "2020-01-01")]


async def test_a_resume_that_waited_its_turn_does_not_meet_a_later_pause(desk, sdk, server):
    thread = (await sdk.threads.create())["thread_id"]
    task = {"messages": [script(1)]}
    first = await sdk.runs.create(thread, "batched", input=task, after_seconds=1)
    await refusal(sdk.runs.create(thread, "batched", input=task, multitask_strategy="reject"))

    said = await refusal(sdk.runs.create(thread, "batched", command={"resume": YES}))

    await sdk.runs.join(thread, first["run_id"])
    assert "at work" in said
    assert ((await desk.thread(thread)).status, server.effects(thread)) == ("interrupted", [])


async def test_of_several_interrupts_an_answer_must_name_one(desk, sdk, server):
    thread = await run(desk, "parallel", {"note": ""})
    first = thread.reviews[0]

    assert first.interrupt_id in await refusal(resume(sdk, first, "which?"))
    await resume(sdk, first, {review.interrupt_id: "yes" for review in thread.reviews})

    assert sorted(server.steps(first)) == ["a", "b", "c", "join"]


@pytest.mark.parametrize(("graph", "command"), [("batched", {"resume": YES}), ("static", None)])
async def test_six_bare_resumes_at_once_pass_one_pause(desk, sdk, server, graph, command):
    review = await ask(desk, graph, script(1, 2, 3))

    made = await asyncio.gather(
        *(sdk.runs.create(review.thread_id, graph, command=command) for _ in range(6)),
        return_exceptions=True,
    )
    admitted = [each for each in made if isinstance(each, dict)]
    await sdk.runs.join(review.thread_id, admitted[-1]["run_id"])

    assert (len(admitted), server.effects(review)) == (1, [("act", {"n": 1})])


@pytest.mark.parametrize(("graph", "command"), [("batched", {"resume": YES}), ("static", None)])
async def test_a_resume_without_context_gets_the_original(desk, sdk, server, graph, command):
    review = await ask(desk, graph, script(1, 2, 3), context={"tenant": "acme"})

    await sdk.runs.wait(review.thread_id, graph, command=command)
    await sdk.runs.wait(review.thread_id, graph, command=command, config={"configurable": {"a": 1}})
    await sdk.runs.wait(review.thread_id, graph, command=command, context={"tenant": "other"})

    assert [value["tenant"] for _, value in server.effects(review)] == ["acme", "acme", "other"]


async def test_the_desk_edits_rejects_and_forks_through_the_guard(desk, server):
    review = await ask(desk, "question_then_stop", {"note": "old"})
    (review,) = (await desk.save(review, {"note": "new"})).waiting
    (stop,) = (await desk.decide(review, Respond("yes"))).waiting
    fork = await desk.fork(stop.thread_id, (await desk.history(stop.thread_id))[0].id)

    await desk.decide(stop, Edit.state({"note": "newer"}))
    await desk.decide(fork.reviews[0], Reject())

    assert server.effects(stop) == [("ask", "yes"), ("gated", "newer")]
    assert server.effects(fork.id) == []


async def test_a_command_can_begin_a_thread(sdk, server):
    thread = (await sdk.threads.create())["thread_id"]

    await sdk.runs.wait(thread, "question", command={"goto": "after", "update": {"note": "x"}})

    assert server.effects(thread) == [("after", "x")]


async def test_a_debugger_edits_forks_and_sets_breakpoints(desk, server):
    headers = {"x-auth-scheme": "langsmith", "origin": "https://smith.langchain.com"}
    async with get_client(url=server.url, api_key=None, headers=headers) as studio:
        review = await ask(desk, "question", {"note": "old"})
        thread = review.thread_id
        paused = (await studio.threads.get_state(thread))["checkpoint"]

        await resume(studio, review, "one", checkpoint=paused, interrupt_before=["after"])
        edited = await studio.threads.update_state(thread, {"note": "new"})
        await studio.runs.wait(thread, "question", checkpoint=edited["checkpoint"])
        assert server.effects(thread) == [("ask", "one"), ("after", "new")]
        await studio.runs.wait(thread, "question", checkpoint=paused)
        await studio.runs.wait(thread, "question", command={"goto": "after"})

    assert server.effects(thread)[-1] == ("after", "old")


async def test_threads_deleted_at_once_take_no_other_thread_with_them(sdk, server):
    ids = [(await sdk.threads.create())["thread_id"] for _ in range(20)]

    async with connect(server.url, None) as patient:
        await asyncio.gather(
            *map(patient.threads.delete, ids[::2]),
            *(patient.threads.update(each, metadata={"is": each}) for each in ids[1::2]),
        )

    left = await sdk.threads.search(ids=ids, limit=100)
    assert {row["thread_id"]: row["metadata"].get("is") for row in left} == {
        each: each for each in ids[1::2]
    }


@pytest.mark.parametrize(("graph", "command"), [("batched", {"resume": YES}), ("static", None)])
async def test_an_answer_that_names_no_pause_counts_only_for_one_that_was_sent(
    desk, sdk, server, graph, command
):
    thread = (await ask(desk, graph, script(1, 2, 3, 4, 5))).thread_id

    async def blindly():
        made = await sdk.runs.create(thread, graph, command=command)
        while (await sdk.runs.get(thread, made["run_id"]))["status"] != "success":
            await asyncio.sleep(0.1)
        return made["run_id"]

    async def streamed(run_id):
        async for _ in sdk.runs.join_stream(thread, run_id):
            pass

    looks = (streamed, lambda _: sdk.threads.get_state(thread), lambda _: sdk.threads.get(thread))
    for done, look in enumerate(looks, 1):
        run_id = await blindly()
        assert (await refusal(blindly())).startswith("409 This answer names no pause")
        assert len(server.effects(thread)) == done
        await look(run_id)
    for _ in range(2):
        await sdk.runs.wait(thread, graph, command=command)

    assert len(server.effects(thread)) == 5


@pytest.mark.parametrize(("graph", "command"), [("batched", {"resume": YES}), ("static", None)])
async def test_a_resume_at_a_checkpoint_that_is_sent_twice_runs_once(
    desk, sdk, server, graph, command
):
    thread = (await ask(desk, graph, script(1))).thread_id
    at = (await sdk.threads.get_state(thread))["checkpoint"]["checkpoint_id"]

    await sdk.runs.wait(thread, graph, command=command, checkpoint_id=at)
    said = await refusal(sdk.runs.create(thread, graph, command=command, checkpoint_id=at))

    assert (said[:3], server.steps(thread)) == ("409", ["act"])


async def test_a_task_that_is_too_large_is_refused_before_it_is_read(sdk, server):
    thread, sent = (await sdk.threads.create())["thread_id"], []

    async def endless():
        while len(sent) < 100:
            yield b" " * 1_000_000
            sent.append(1)

    with contextlib.suppress(httpx.TransportError):  # it may hang up first
        whole = await sdk.http.client.post(f"/threads/{thread}/runs", content=endless())
        assert whole.status_code == 413
    for key in ("input", "context", "metadata"):
        task = {"input": {"note": ""}, key: {"note": "x" * 10_000_001}}
        assert (await refusal(sdk.runs.create(thread, "stops", **task))).startswith(
            f"413 The {key}"
        )
    assert await sdk.runs.list(thread) == []
