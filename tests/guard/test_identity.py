"""Who gets in to a team server, here one that takes itself for a hosted one."""

import asyncio
import json
import os
import time
import uuid

import httpx
import jwt
import pytest
from langgraph_sdk import get_client

from signoff import Approve, BlockingDesk, Desk, Invalid, Refused, Reject, Stale
from signoff.ledger.database import Ledger
from signoff.reviews import ledger_notes
from signoff.reviews.choices import Choice
from signoff.reviews.events import Event
from signoff.runtime import delivery, thread_locks
from signoff.service.context import Service
from signoff.service.courier import Courier, DecidedReview, DeliveryPlan, Progress
from tests.support import foreign, stack, web, world
from tests.support import team as teams
from tests.support.foreign import script
from tests.support.provider import Provider
from tests.support.talk import ask, paused, waiting
from tests.support.team import TWO_DBAS, token

HOSTED = """
import os

os.environ["LANGSMITH_LANGGRAPH_API_VARIANT"] = "cloud"
from signoff.guard import auth
"""


@pytest.fixture(scope="module")
def ledger_url(postgres):
    return world.new_database(postgres)


@pytest.fixture(scope="module")
def team_server(tmp_path_factory, ledger_url):
    folder = tmp_path_factory.mktemp("hosted")
    (folder / "hosted.py").write_text(HOSTED)
    with teams.server(folder, auth="./hosted.py:auth", SIGNOFF_LEDGER_URL=ledger_url) as running:
        yield running


def answer(team, bearer):
    headers = {"authorization": f"Bearer {bearer}"}
    reply = httpx.post(f"{team.url}/threads/count", json={}, headers=headers, trust_env=False)
    return "in" if reply.is_success else f"{reply.status_code} {reply.json()['detail']}"


def test_a_token_past_the_longest_is_not_looked_at(team):
    assert "not known" in answer(team, "x" * 16_384)
    assert "Give your token" in answer(team, "x" * 16_385)


def test_a_user_is_added_and_removed_without_a_restart(team):
    def user(*arguments):
        return stack.cli("user", *arguments, cwd=team.folder)

    new = user("add", "张三", "--role", "DBA").stdout.splitlines()[-1]
    with BlockingDesk(team.url, token=f" {new} ") as desk:
        you = desk.policy().you
        desk.wait(desk.start("question", {"note": ""}))
    listed = json.loads(user("list", "--json").stdout)
    user("remove", "张三")

    assert (you.name, you.roles, listed[-1]) == (
        "张三",
        ("dba",),
        {"name": "张三", "roles": ["dba"]},
    )
    assert answer(team, new).startswith("401")
    assert not [f for f in team.folder.rglob("*") if f.is_file() and new.encode() in f.read_bytes()]


@pytest.mark.parametrize("broken", ["typo", "syntax", "emptied", "deleted"])
def test_a_configuration_that_is_broken_or_gone_lets_nobody_in(team, broken):
    team.configure({"typo": "[[rule]]\naprovals = 2\n", "syntax": "[[rule\n"}.get(broken, ""))
    if broken == "emptied":
        team.configure(roles={})
    if broken == "deleted":
        (team.folder / "signoff.toml").unlink()

    assert answer(team, token("admin")).startswith("403 The guard is closed")
    assert answer(team.configure(), token("admin")) == "in"


def test_only_the_provider_s_current_tokens_for_this_audience_get_in(team, tmp_path):
    provider = Provider(tmp_path)
    team.configure(provider.config + TWO_DBAS)
    with provider.running():
        good = provider.token("li", "DBA", "everyone")
        claims = jwt.decode(good, options={"verify_signature": False})
        head, _, signature = good.split(".")
        promoted = jwt.encode(claims | {"groups": ["admin"]}, None, "none")
        refused = {
            "Audience": provider.token("li", "dba", audience="another"),
            "not signed": promoted,
            "with a public key": jwt.encode(claims, "k" * 32, "HS256"),
            "none of the provider's keys": f"{head}.{promoted.split('.')[1]}.{signature}",
            "not accepted": "a.b.c",
        }
        for words, bad in refused.items():
            assert (said := answer(team, bad)).startswith("401"), said
            assert words in said
        review = team.paused("static", script(1))
        with BlockingDesk(team.url, token=provider.token("wang", "everyone")) as desk:
            assert list(desk.waiting()) == []  # a group that no rule names is no role
        with BlockingDesk(team.url, token=good) as desk, team.blocking("dba") as second:
            assert desk.decide(review, Approve()).status == "counted"
            second.decide(review, Approve())
        assert team.trail(review)[-1].approvers == ("li", "dba")

    with provider.running(seconds=-90):
        time.sleep(1)
        assert "has expired" in answer(team, provider.token("li", "dba"))  # so its new key is known
        assert "none of the provider's keys" in answer(team, good)


def test_a_tenant_is_a_claim_of_the_token_or_an_attribute_in_the_file(team, tmp_path):
    provider = Provider(tmp_path)
    entry = '[users.zhao]\nroles = ["dba"]\nattributes = { org = "acme" }\n'
    team.configure(f'tenant = "org"\n{provider.config}{entry}{TWO_DBAS}', roles={})

    def desk(name, *groups, **more):
        return BlockingDesk(team.url, token=provider.token(name, *groups, **more))

    with provider.running():
        with desk("wang", org="acme") as asker:
            (review,) = asker.wait(asker.start("static", script(1))).reviews
        for tenant in ({"org": "globex"}, {}):
            with desk("qian", "dba", **tenant) as other:
                assert list(other.waiting()) == []
                with pytest.raises(Invalid, match="not yours to see"):
                    other.decide(review, Approve())
        with desk("li", "dba", org="acme") as first, desk("zhao") as second:
            assert first.decide(review, Approve()).status == "counted"
            second.decide(review, Approve())
        assert team.steps(review) == ["act"]

        team.configure(provider.config.replace("127.0.0.1", "localhost"))
        assert "issuer" in answer(team, provider.token("li", "dba"))


async def test_a_replica_s_delivery_is_waited_for_and_taken_over_when_it_lapses(
    team, desks, ledger_url, monkeypatch
):
    """The other replica is this process. It stops before its run, or as it sends that."""
    graphs = ("batched", "static", "static")
    keyed, unsent, sent = reviews = await asyncio.gather(
        *(ask(desks["asker"], g, script(1, 2)) for g in graphs)
    )
    monkeypatch.setattr(thread_locks, "LEASE_SECONDS", 3)
    headers = {"authorization": f"Bearer {token('debugger')}"}

    async def stop(_):
        raise asyncio.CancelledError

    async with get_client(url=team.url, api_key=None, headers=headers) as sdk:
        other = Service(await Ledger(ledger_url).open(), sdk, governed=True, durable=True)
        for review in reviews:
            plan = DeliveryPlan(
                "decision", (DecidedReview(review, Choice((Approve(),))),), by=("dba",)
            )
            entry = Event("decision", "admitted", "dba", False, review.thread_id)
            courier = await other.ledger.write(
                Courier.begin, other, review.thread_id, plan, [entry]
            )
            if review is not unsent:
                progress = Progress(
                    *await delivery.read(sdk, review.thread_id, ledger_notes.Notes())
                )
                with pytest.raises(asyncio.CancelledError):
                    await courier.deliver(progress, stop)
        await other.ledger.close()
    assert not any(map(team.effects, reviews))

    for review in (keyed, unsent):
        with pytest.raises(Stale, match="dba approved"):
            await desks["reviewer"].decide(review, Reject())

    stack.eventually(
        lambda: team.effects(keyed) and team.effects(unsent) and team.trail(sent)[0].unknown
    )
    assert [team.effects(review) for review in reviews] == [[("act", {"n": 1})]] * 2 + [[]]
    assert ledger_notes.CUT_SHORT in (await desks["dba"].review(sent.id)).warnings
    assert sent.thread_id in [each.thread_id async for each in desks["dba"].attention()]


async def test_a_desk_without_a_token_is_told_to_give_one(team):
    async with Desk(team.url) as desk:
        with pytest.raises(Refused, match="--token or SIGNOFF_TOKEN"):
            await waiting(desk)


@pytest.mark.slow
@pytest.mark.long
def test_a_hosted_server_does_not_start_without_postgres(tmp_path):
    (tmp_path / "hosted.py").write_text(HOSTED)

    with (
        pytest.raises(AssertionError, match="Set SIGNOFF_LEDGER_URL"),
        teams.server(tmp_path, auth="./hosted.py:auth"),
    ):
        pass


@pytest.mark.slow
@pytest.mark.long
def test_the_desk_gets_into_a_hosted_server_with_a_langsmith_key(tmp_path, postgres):
    tenant = str(uuid.uuid4())

    def langsmith(request):
        known = request.path == "/auth/public" and request.headers["x-api-key"] == "lsv2_good"
        request.reply({"tenant_id": tenant, "user_id": "dba"}, 200 if known else 403)

    (tmp_path / "hosted.py").write_text(HOSTED)
    foreign.project(tmp_path, auth={"path": "./hosted.py:auth"}, http=foreign.GATE)
    platform = {"LANGGRAPH_AUTH_TYPE": "langsmith", "LANGSMITH_TENANT_ID": tenant}
    platform["SIGNOFF_LEDGER_URL"] = world.new_database(postgres)
    with (
        web.serve(langsmith) as endpoint,
        stack.langgraph_dev(tmp_path, LANGSMITH_AUTH_ENDPOINT=endpoint, **platform) as url,
    ):
        hosted = teams.Team(tmp_path, url)
        for key in ("", "lsv2_bad"):
            assert (
                stack.cli("list", "--url", url, cwd=tmp_path, LANGSMITH_API_KEY=key).returncode == 4
            )
        os.environ["LANGSMITH_API_KEY"] = "lsv2_good"
        with BlockingDesk(url) as desk:
            desk.decide(paused(hosted, "static", script(1)), Approve())
            hosted.configure('[[rule]]\nroles = ["dba"]\n')
            desk.decide(hosted.paused("batched", script(2)), Approve())
            events = [(event.by, event.self_declared) for event in desk.trail(kind="decision")]

    assert (hosted.acts(), events) == ([1, 2], [("dba", False)] * 2)
