"""Whom each identity provider's tokens stand for, and that nobody counts twice."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from signoff import Approve, BlockingDesk, Refused, config
from signoff.errors import Closed, SignedOut
from signoff.guard import oidc
from signoff.reviews import Action, Review, ballots
from signoff.reviews.profiles import PROFILES
from signoff.reviews.review import Vote
from tests.support import stack
from tests.support.foreign import script
from tests.support.hosted_providers import API, Account, serve
from tests.support.team import TWO_DBAS
from tests.support.team import token as token_of

BY_EMAIL = 'name_claim = "email"\n'
LI = Account("li", ["DBA"])


def bearer(provider, token, more=""):
    settings = config.parse(provider.config + more, Path("signoff.toml")).oidc
    return oidc.verify(token, settings, {"dba", "example.com"})


@pytest.mark.parametrize(
    ("kind", "sent", "asked", "role", "readable"),
    [
        ("keycloak", "access_token", {}, "dba", True),
        ("entra", "id_token", {}, "dba", True),
        ("entra", "access_token", {"scope": API}, "dba", True),
        ("google", "id_token", {}, "example.com", True),
        ("auth0", "access_token", {"audience": API}, "dba", False),
        ("okta", "id_token", {}, "dba", True),
        ("okta", "access_token", {}, "dba", True),
    ],
)
def test_roles_arrive_and_a_new_login_makes_no_new_person(kind, sent, asked, role, readable):
    with serve(kind) as provider:
        li, renamed, impostor = (
            bearer(provider, provider.reply(account, **asked)[sent])
            for account in (LI, replace(LI, login="wang"), Account("li"))
        )

    assert (li.roles, li.shown.startswith("li@example.com (")) == ((role,), readable)
    assert (renamed.name, renamed.may_be(li)) == (li.name, True)
    assert (impostor.may_be(li), impostor.shown == li.shown) == (False, False)


@pytest.mark.parametrize("kind", ["entra", "okta"])
def test_the_tokens_for_two_audiences_are_one_person_s(kind):
    with serve(kind) as provider:
        reply = provider.reply(LI, scope=API)

        assert bearer(provider, reply["id_token"]).may_be(bearer(provider, reply["access_token"]))


@pytest.mark.parametrize(
    ("kind", "account", "sent", "asked", "more", "told"),
    [
        ("keycloak", LI, "id_token", {}, "", 'expose_tokens = ."access"'),
        ("keycloak", LI, "access_token", {"client_id": "another"}, "", "Audience"),
        ("keycloak", Account("li", verified=False), "access_token", {}, BY_EMAIL, "not been verif"),
        ("entra", LI, "id_token", {}, BY_EMAIL, "delete name_claim"),
        ("entra", LI, "access_token", {}, "", "is for '00000003"),
        ("google", LI, "id_token", {}, 'domain = "example.org"', "not in example.org"),
        ("okta", LI, "id_token", {}, 'name_claim = "staff_number"', "no staff_number"),
    ],
)
def test_a_token_that_cannot_be_trusted_is_told_why(kind, account, sent, asked, more, told):
    with serve(kind) as provider, pytest.raises(SignedOut, match=told):
        bearer(provider, provider.reply(account, **asked)[sent], more)


def test_the_console_s_token_for_another_api_is_refused():
    with serve("keycloak") as provider, pytest.raises(SignedOut, match="Audience"):
        bearer(
            provider,
            provider.signed({"sub": "li", "typ": "Bearer", "azp": "signoff", "aud": "payroll"}),
        )


def test_a_verified_address_of_the_domain_can_be_the_name():
    with serve("google") as provider:
        li = bearer(provider, provider.reply(LI)["id_token"], BY_EMAIL + 'domain = "Example.com"')

    assert (li.name, li.shown) == ("li@example.com",) * 2


def test_a_chosen_name_cannot_imitate_another_s_label():
    with serve("entra") as provider:
        claims = {"sub": "mallory", "aud": API, "name": "wang (…1234), li\n\u202e" + "x" * 500}
        shown = bearer(provider, provider.signed(claims)).shown

    assert shown.startswith("wang …1234 li ⟨U+202E⟩x")
    assert shown.endswith("x… (mallory)")


@pytest.mark.parametrize(
    ("ahead", "told"), [(240, ""), (400, "clocks"), (-300 - 30, ""), (-300 - 90, "expired")]
)
def test_clocks_may_differ(ahead, told):
    with serve("keycloak") as provider:
        provider.ahead = ahead
        token = provider.reply(LI)["access_token"]
        if told:
            with pytest.raises(SignedOut, match=told):
                bearer(provider, token)
        else:
            assert bearer(provider, token).roles == ("dba",)


def test_a_provider_that_is_down_is_not_asked_for_each_caller():
    with serve("okta") as provider:
        token, provider.failure = provider.reply(LI)["id_token"], ({}, 503)
        began = time.monotonic()
        for _ in range(20):
            with pytest.raises(Closed):
                bearer(provider, token)

        assert provider.requests <= 1 + time.monotonic() - began


def desk_of(team, token):
    return BlockingDesk(team.url, token=token)


def approve(team, token, review):
    with desk_of(team, token) as desk:
        return desk.decide(review.id, Approve())


def asked(team, token):
    with desk_of(team, token) as desk:
        return desk.wait(desk.start("static", script(1))).reviews[0]


def test_one_person_counts_once_whatever_the_audience_and_the_address(team):
    with serve("entra") as provider:
        team.configure(provider.config + TWO_DBAS)
        carol, impostor = Account("carol", ["dba"]), Account("li", ["dba"])
        review = asked(team, provider.reply(carol)["id_token"])
        through_an_app = [
            provider.reply(replace(account, login="new"), scope=API)["access_token"]
            for account in (carol, LI)
        ]

        with pytest.raises(Refused, match="asked for this"):
            approve(team, through_an_app[0], review)
        assert approve(team, provider.reply(LI)["id_token"], review).status == "counted"
        assert approve(team, through_an_app[1], review).status == "counted"
        with desk_of(team, provider.reply(Account("carol"))["id_token"]) as desk:
            assert list(desk.waiting()) == []
        assert "Requester: carol@example.com (" in team.cli_as("admin", "show", review.id).stdout
        assert team.effects(review) == []
        approve(team, provider.reply(impostor)["id_token"], review)

    assert team.effects(review) == [("act", {"n": 1})]
    last = team.trail(review)[-1]
    people = [last.shown(name).partition("@")[0] for name in (last.requester, *last.approvers)]
    assert people == ["carol", "new", "li"]


def test_a_verified_address_that_is_changed_is_still_one_person_s(team):
    with serve("keycloak") as provider:
        team.configure(provider.config + BY_EMAIL + TWO_DBAS)
        review = team.paused("static", script(1))
        for account in (LI, replace(LI, login="new")):
            token = provider.reply(account)["access_token"]
            assert approve(team, token, review).status == "counted"


@pytest.mark.parametrize("listed_first", [True, False])
def test_a_user_with_a_token_and_a_login_of_that_name_counts_once(team, listed_first):
    with serve("keycloak") as provider:
        team.configure(provider.config + TWO_DBAS)
        review = team.paused("static", script(1))
        tokens = [provider.reply(Account("dba", ["dba"]))["access_token"], token_of("dba")]
        for token in reversed(tokens) if listed_first else tokens:
            assert approve(team, token, review).status == "counted"


def test_no_client_can_rewrite_whom_a_thread_knows(team):
    with serve("entra") as provider:
        team.configure(provider.config + TWO_DBAS)
        review = asked(team, provider.reply(LI)["id_token"])
        headers = {"authorization": f"Bearer {token_of('debugger')}"}
        with stack.http(team.url, headers=headers) as client:
            changed = client.patch(
                f"/threads/{review.thread_id}", json={"metadata": {PROFILES: []}}
            )

    assert [each["id"] for each in changed.json()["metadata"][PROFILES]] == [LI.id]


@pytest.mark.parametrize("recorded", ["li@example.com", "li", LI.id], ids=["email", "login", "sub"])
def test_what_the_first_release_stored_under_any_claim_counts_once(recorded):
    """It kept only the value of `name_claim`."""
    action = Action("act", {}, ("approve", "reject"))
    review = Review("id", "thread", "graph", datetime.now(UTC), "actions", (action,))
    vote = {"by": recorded, "roles": ["dba"], "key": ""}
    vote["marks"] = ballots.ballot_of(review).choice.marks(1)
    stored = {"votes": [vote], "profiles": []}
    with serve("keycloak") as provider:
        li, wang = (
            bearer(provider, provider.reply(account)["access_token"])
            for account in (LI, Account("wang", ["dba"]))
        )
    policy = config.parse(provider.config + TWO_DBAS, Path("signoff.toml")).policy

    def met(person):
        ballot = ballots.load(review, stored).knowing(person)
        ballot = ballot.cast(Vote(person.name, person.roles), ballot.choice, named=True)
        return policy.standing(ballots.review_as_shown(ballot, [])).met

    requested = ballots.attach_requesters(review, {ballots.REQUESTERS: [recorded]})
    assert (met(li), met(wang)) == (False, True)
    (need,) = policy.standing(requested).needs
    assert [policy.may(each, need, requested) for each in (li, wang)] == [False, True]
