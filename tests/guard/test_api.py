"""The HTTP API, as a service in any language uses it."""

import asyncio
import contextlib
import json
import uuid

import httpx
import jsonschema
import pytest

from signoff import Approve, Desk, Reject
from signoff.config import users
from tests.support import proxy, stack
from tests.support.foreign import script
from tests.support.talk import ask, run
from tests.support.team import ROLES, TWO_DBAS, token

YES = {"decisions": [{"type": "approve"}]}


@pytest.fixture
async def api(team):
    """`api(name)` is a client that is signed in as that person."""
    async with contextlib.AsyncExitStack() as opened:

        def client(name):
            headers = {"authorization": f"Bearer {token(name)}"}
            options = {"headers": headers, "trust_env": False, "verify": False, "timeout": 60}
            return opened.push_async_exit(
                httpx.AsyncClient(base_url=f"{team.url}/signoff/v1", **options)
            )

        yield client


async def get(client, path, **params):
    return (await client.get(path, params=params)).raise_for_status().json()


async def test_a_review_is_listed_decided_and_read_as_the_openapi_file_says(team, desks, api):
    team.configure(TWO_DBAS)
    word, dba = f"会议{uuid.uuid4().hex}", api("dba")
    review = await ask(desks["asker"], "batched", script(word))
    spec, path = await get(dba, "/openapi.json"), f"/reviews/{review.id}"

    def checked(reply, route):
        described = spec["paths"][route][reply.request.method.lower()]["responses"]
        content = described[str(reply.status_code)]["content"][reply.headers["content-type"]]
        jsonschema.validate(reply.json(), content["schema"] | {"components": spec["components"]})
        return reply.json()

    async def decide(name, id=review.id, body=YES):
        reply = await api(name).post(f"/reviews/{id}/decisions", json=body)
        return reply.status_code, checked(reply, "/reviews/{review_id}/decisions")

    listed = checked(await dba.get("/reviews", params={"q": word[1:9], "for_me": True}), "/reviews")
    assert listed == {
        "items": [json.loads(team.cli_as("dba", "show", review.id, "--json").stdout)],
        "next": None,
    }

    refused, malformed = await decide("reviewer"), await decide("dba", body={"decisions": []})
    (_, counted), (_, applied), (late, stale) = [
        await decide(name) for name in ("dba", "dba2", "dba3")
    ]

    assert [(status, body["code"]) for status, body in (refused, malformed)] == [
        (403, "refused"),
        (422, "invalid"),
    ]
    assert (counted["status"], counted["waits_as"]["needs"][0]["missing"]) == ("counted", 1)
    assert (applied["status"], late, stale["cause"], stale["by"]) == (
        "applied",
        409,
        "decided",
        "dba2",
    )
    await asyncio.to_thread(team.story, review)
    settled = checked(await api("asker").get(path), "/reviews/{review_id}")
    assert (settled["outcome"], settled["answer"], settled["decision"]["run_id"]) == (
        "approved",
        "ok",
        applied["run_id"],
    )
    assert settled["tool_results"] == [{"name": "act", "status": "ok", "text": "acted"}]
    events = checked(await dba.get("/events", params={"thread_id": review.thread_id}), "/events")
    assert [
        (e["type"], e["by"]) for e in events["items"] if not e["type"].startswith("attempt")
    ] == [
        ("review.created", "asker"),
        ("review.voted", "dba"),
        ("review.decided", "dba2"),
        ("review.approved", "dba2"),
        ("run.finished", "dba2"),
    ]
    assert team.effects(review) == [("act", {"n": word})]


async def test_every_error_is_a_problem_with_a_code(api):
    nowhere = f"/reviews/{uuid.uuid4()}.{'0' * 16}"
    dba = api("dba")
    replies = [
        await api("nobody").get("/me"),
        await dba.get("/reviews", params={"limit": 0}),
        await dba.get("/reviews", params={"cursor": "x"}),
        await dba.get("/reviews", params={"kind": "other"}),
        await dba.get("/reviews/7"),
        await dba.post(f"{nowhere}/decisions", content="{"),
        await dba.post(f"{nowhere}/decisions", json=YES | {"decision": 1}),
        await dba.post(f"{nowhere}/decisions", json=YES),
        await dba.get(nowhere),
        await dba.get("/nothing"),
        await api("asker").get("/trail"),
    ]

    assert {reply.headers["content-type"] for reply in replies} == {"application/problem+json"}
    assert [(reply.status_code, reply.json()["code"]) for reply in replies] == [
        (401, "refused"),
        *[(422, "invalid")] * 6,
        *[(404, "invalid")] * 3,
        (403, "refused"),
    ]


async def test_a_decision_that_is_sent_again_with_its_key_gets_its_first_reply(team, desks, api):
    team.configure(TWO_DBAS)
    review = await ask(desks["asker"], "static", script(1, 2))

    def send(name, body=YES):
        key = {"idempotency-key": f"of {review.id}"}
        return api(name).post(f"/reviews/{review.id}/decisions", json=body, headers=key)

    votes = [(await send("dba")).json() for _ in range(2)]
    last = [reply.json() for reply in await asyncio.gather(*(send("dba2") for _ in range(3)))]
    other = await send("dba2", {"decisions": [{"type": "reject"}]})

    assert (votes[0]["status"], votes[1:], last[0]["status"]) == ("counted", votes[:1], "applied")
    assert (last, other.status_code) == (last[:1] * 3, 422)
    story = await asyncio.to_thread(team.story, review)
    assert story[:2] == [("dba", "vote", "counted"), ("dba2", "decision", "applied")]
    assert team.effects(review) == [("act", {"n": 1})]


async def test_a_desk_whose_reply_is_lost_is_told_that_its_vote_counted(team, desks):
    team.configure(TWO_DBAS)
    review = await ask(desks["asker"], "batched", script(1))
    with proxy.before(team.url) as flaky:
        flaky.lose("POST .*/decisions.*", delivered=True)
        async with Desk(flaky.url, token=token("dba")) as desk:
            outcome = await desk.decide(review, Approve())

    assert (flaky.losing, outcome.status) == (None, "counted")
    assert team.story(review) == [("dba", "vote", "counted")]


async def test_a_person_with_no_role_is_given_only_their_own(team, api):
    me = f"u{uuid.uuid4().hex[:8]}"
    team.configure(roles=ROLES | {me: []})
    mine, theirs = (team.paused("batched", script(1), by=name) for name in (me, "asker"))
    async with Desk(team.url, token=token("reviewer")) as desk:
        await desk.decide(theirs, Reject())
        await api("stranger").post(f"/reviews/{mine.id}/decisions", json=YES)
    client = api(me)

    assert [each["id"] for each in (await get(client, "/reviews"))["items"]] == [mine.id]
    assert {e["type"] for e in (await get(client, "/events"))["items"]} == {"review.created"}
    assert (await get(client, "/events", thread_id=theirs.thread_id))["items"] == []
    window = await get(client, "/queue", choices=True)
    assert (window["total"], window["trouble_count"], window["graphs"]) == (1, 0, ["batched"])
    for path in (f"/reviews/{theirs.id}", f"/threads/{theirs.thread_id}/notes"):
        assert (await client.get(path)).status_code == 404
    assert (await client.post(f"{team.url}/threads/count", json={})).json() == 1


async def test_the_feed_is_live_resumes_where_it_was_and_ends_with_its_user(team, desks, api):
    thread = await run(desks["asker"], "batched", script(1))

    @contextlib.asynccontextmanager
    async def feed(**headers):
        asked = {
            "params": {"thread_id": thread.id},
            "headers": {"accept": "text/event-stream"} | headers,
        }
        async with api("dba").stream("GET", "/events", **asked) as reply:
            yield (
                json.loads(line[5:])
                async for line in reply.aiter_lines()
                if line.startswith("data:")
            )

    async with feed() as events:
        created = await anext(events)
        await desks["reviewer"].decide(thread.reviews[0], Reject())
        live = [await anext(events) for _ in range(3)]
    async with feed(**{"last-event-id": str(created["seq"])}) as events:
        again = [await anext(events) for _ in range(3)]
        users.remove(team.folder / "signoff.toml", "dba")
        rest = [event async for event in events]

    assert [each["type"] for each in live] == ["review.decided", "review.rejected", "run.finished"]
    assert (again, rest) == (live, [])


async def test_pages_follow_one_another_while_reviews_are_decided(team, desks, api):
    word, client = uuid.uuid4().hex, api("reviewer")
    reviews = await asyncio.gather(
        *(ask(desks["asker"], "batched", script(word)) for _ in range(5))
    )
    ids, page = [], {"next": ""}

    while page["next"] is not None:
        page = await get(client, "/reviews", q=word, limit=2, cursor=page["next"])
        ids += [each["id"] for each in page["items"]]
        await client.post(f"/reviews/{ids[-1]}/decisions", json=YES)

    assert ids == [review.id for review in sorted(reviews, key=lambda review: review.since)]
    stack.eventually(lambda: team.acts().count(word) == 3)
