"""Jammed and failed threads, history and forks."""

import json

import pytest

from signoff import Approve, Edit, Invalid, Reject, Respond, RunFailed, Stale
from tests.support.foreign import script
from tests.support.talk import ask, run, waiting

pytestmark = pytest.mark.long_on_aegra

START = {"note": "old"}


async def troubles(desk):
    return [trouble async for trouble in desk.attention()]


async def jam(sdk, review, *, keyed=True):
    answer = {"decisions": []}
    command = {"resume": {review.interrupt_id: answer} if keyed else answer}
    await sdk.runs.wait(review.thread_id, review.graph, command=command, raise_error=False)


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("graph", ["batched", "per_call", "nested_agent"])
async def test_a_jammed_thread_is_listed_and_repaired(desk, sdk, server, graph, keyed):
    review = await ask(desk, graph, script(1), context={"tenant": "acme"})
    await jam(sdk, review, keyed=keyed)
    (trouble,) = await troubles(desk)
    assert (trouble.thread_id, await waiting(desk)) == (review.thread_id, [])
    with pytest.raises(Stale, match=f"signoff repair {review.thread_id}"):
        await desk.decide(review, Approve())

    (back,) = (await desk.repair(trouble.thread_id)).reviews

    assert (back.asks, await troubles(desk), server.effects(review)) == (review.asks, [], [])
    await desk.decide(back, Approve())
    assert server.effects(review) == [("act", {"n": 1, "tenant": "acme"})]


async def test_a_repair_repeats_nothing_that_has_finished(desk, sdk, server):
    review = await ask(desk, "per_call", script([None, 1]))
    await jam(sdk, review)

    (back,) = (await desk.repair(review.thread_id)).reviews
    await desk.decide(back, Approve())

    assert server.steps(review) == ["free", "act"]


async def test_a_run_that_failed_after_a_decision_runs_again_only_when_approved(desk, server):
    review = await ask(desk, "fails_later", START)
    with pytest.raises(RunFailed, match="flaky broke"):
        await desk.decide(review, Respond("go"))
    (listed,) = json.loads(server.cli("list", "--json").stdout)
    assert (listed["kind"], listed["error"]) == ("attention", "flaky broke")

    assert server.cli("repair", review.thread_id).returncode == 0

    (retry,) = await waiting(desk)
    assert (retry.next, retry.error, server.steps(review)) == (("flaky",), "flaky broke", ["ask"])
    assert await troubles(desk) == []
    await desk.decide(retry, Approve())
    assert server.steps(review) == ["ask", "flaky", "z"]


@pytest.mark.parametrize("graph", ["batched", "per_call"])
async def test_a_failed_tool_is_not_run_again_by_a_repair_and_can_be_given_up(desk, server, graph):
    review = await ask(desk, graph, script("flaky"))
    with pytest.raises(RunFailed):
        await desk.decide(review, Approve())

    (back,) = (await desk.repair(review.thread_id)).reviews
    await desk.decide(back, Reject())

    assert (server.effects(review), await waiting(desk), await troubles(desk)) == ([], [], [])


async def test_a_healthy_thread_is_left_alone(desk):
    review = await ask(desk, "question", START)
    assert (await desk.repair(review.id)).reviews == (review,)
    await desk.decide(review, Respond(1))
    with pytest.raises(Invalid, match="nothing to repair"):
        await desk.repair(review.thread_id)


async def test_history_says_what_changed_at_each_checkpoint(desk, server):
    review = await ask(desk, "stops", START)
    await desk.decide(review, Edit.state({"note": "new"}))

    latest, edit, first, *_ = await desk.history(review.thread_id)

    assert (first.ran, first.changes, first.next) == (("a",), {"log": ["a"]}, ("b",))
    assert (edit.source, edit.changes) == ("update", {"note": "new"})
    assert (latest.ran, latest.changes) == (("b",), {"log": ["a", "b"]})
    assert await desk.history(review.thread_id, limit=1, before=latest.id) == [edit]
    assert "note = new" in server.cli("history", review.thread_id).stdout


@pytest.mark.not_on_aegra("it cannot copy a thread")
async def test_a_fork_needs_approval_afresh_from_any_checkpoint(desk, server):
    review = await ask(desk, "batched", script(1), context={"tenant": "acme"})
    await desk.decide(review, Edit(n=2))
    history = await desk.history(review.thread_id)
    (at_gate, *_) = [each for each in history[::-1] if "HumanInTheLoop" in "".join(each.next)]
    (past_gate,) = [each for each in history if each.next == ("tools",)]

    for checkpoint, kind, n in [(at_gate, "actions", 1), (past_gate, "breakpoint", 2)]:
        fork = await desk.fork(review.thread_id, checkpoint.id)
        (again,) = await waiting(desk)
        assert (again.kind, again.actions[0].args, server.effects(fork.id)) == (kind, {"n": n}, [])
        await desk.decide(again, Approve())
        assert server.effects(fork.id) == [("act", {"n": n, "tenant": "acme"})]

    assert await desk.history(review.thread_id) == history
    unknown = server.cli("fork", review.thread_id, review.thread_id)
    assert (unknown.returncode, "no such checkpoint" in unknown.stderr) == (2, True)


@pytest.mark.not_on_aegra("these are the limits of LangGraph's server")
@pytest.mark.heavy
async def test_hostile_content_leaves_the_queue_whole(desk, server):
    names = ["huge", "deep", "nan", "escapes"]
    reviews = {name: await ask(desk, "nasty", {"note": name}) for name in names}
    with pytest.raises(RunFailed, match="surrogates"):
        await run(desk, "nasty", {"note": "surrogate"})

    listed, as_json = server.cli("list"), server.cli("list", "--json")
    assert (len(listed.stdout) < 3000, "Needs attention" in listed.stdout) == (True, True)
    assert len(json.loads(as_json.stdout)) == 5
    shown = {name: server.cli("show", review.id).stdout for name, review in reviews.items()}
    assert "x" * 5_000_000 in shown["huge"]
    assert "\x1b" not in listed.stdout + as_json.stdout + shown["escapes"]

    for name, decision, words in [
        ("deep", Edit(more=2), "limit of 100 levels"),
        ("huge", Edit(more="x" * 6_000_000), "limit of 10,000,000 bytes"),
        ("escapes", Edit(n=float("nan")), "NaN"),
        ("escapes", Edit(n=2**70), "beyond 64 bits"),
        ("nan", Approve(), "can only be rejected"),
    ]:
        with pytest.raises(Invalid, match=words):
            await desk.decide(reviews[name], decision)
    for name, review in reviews.items():
        await desk.decide(review, Reject())
        assert server.effects(review) == [("hostile", "reject")] * (name != "nan")
    (trouble,) = await troubles(desk)
    await desk.decide((await desk.repair(trouble.thread_id)).reviews[0], Reject())
    assert (await waiting(desk), await troubles(desk)) == ([], [])
