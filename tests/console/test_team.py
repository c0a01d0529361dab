"""The console before a team server, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from signoff import Approve
from tests.support import stack
from tests.support.browser import button, field, opened, rows, sees, send_edit
from tests.support.foreign import script
from tests.support.provider import Provider
from tests.support.team import ROLES, TWO_DBAS, token

SECRETS = """
[auth]
redirect_uri = "http://127.0.0.1:{port}/oauth2callback"
cookie_secret = "a long and random secret for the cookie"
client_id = "signoff"
client_secret = "-"
server_metadata_url = "{provider}/.well-known/openid-configuration"
expose_tokens = ["id"]
"""


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    return Provider(tmp_path_factory.mktemp("provider"))


@pytest.fixture(scope="module")
def console(team_server, provider, tmp_path_factory):
    """It is started with an admin's token, which it must never use."""
    folder, port = tmp_path_factory.mktemp("console"), stack.free_port()
    (folder / ".streamlit").mkdir()
    (folder / ".streamlit/secrets.toml").write_text(
        SECRETS.format(port=port, provider=provider.url)
    )
    with stack.console(folder, team_server.url, "--token", token("admin"), port=port) as running:
        yield running.console


def signed_in(page, address, name):
    page.goto(address)
    field(page, "Token").fill(token(name))
    button(page, "Sign in").click()
    expect(button(page, name)).to_be_visible()
    return page


def test_two_people_decide_one_review_each_in_their_own_name(team, console, new_page):
    team.configure(TWO_DBAS)
    review = team.paused("batched", script("first draft"))
    link = f"{console}/?review={review.id}"
    first, asker = signed_in(new_page(), link, "dba"), signed_in(new_page(), link, "asker")

    sees(first, "Rule 1 · 0 of 2 approvals, from dba · Still can: dba, dba2, dba3, admin")
    expect(rows(first, "first draft")).to_contain_text("asker · batched · 0 of 2 approvals")
    sees(asker, "Your roles do not let you decide this.")
    sees(asker, "Nothing waits for you.")
    expect(button(asker, "Approve").first).to_be_disabled()
    expect(button(asker, "Reject")).to_be_enabled()

    send_edit(first, n="second draft")
    sees(first, "Nothing has run yet")
    sees(asker, "dba has proposed an edit.")
    second = signed_in(new_page(), f"{console}/?review={review.thread_id}", "dba2")
    sees(second, "dba proposes to edit act:")
    expect(opened(second).locator("ins")).to_have_text("second")
    expect(rows(first, "draft")).to_have_count(0)
    first.get_by_role("radio", name="All").click()
    rows(first, "second draft").get_by_role("link").click()
    sees(first, "You have approved this. It waits for someone else.")
    assert team.effects(review) == []
    button(second, "Approve").click()

    assert stack.eventually(lambda: team.effects(review)) == [("act", {"n": "second draft"})]
    second.goto(f"{console}/trail?thread={review.thread_id}")  # and is still signed in
    expect(rows(second)).to_have_text([re.compile("Decision · dba2"), re.compile("Vote · dba")])
    expect(opened(second)).to_contain_text("rule 1: 2 × dba")
    field(second, "Tool").fill("another")
    second.keyboard.press("Enter")
    sees(second, "No entry matches.")


def test_nothing_of_one_person_s_reaches_the_next(team, console, page):
    review = team.paused("batched", script("confidential"))
    link = f"{console}/?review={review.id}"
    page.goto(link)
    field(page, "Token").fill("wrong")
    button(page, "Sign in").click()
    sees(page, "The server does not know this token.")
    expect(page.get_by_text("confidential")).to_have_count(0)

    sees(signed_in(page, link, "reviewer"), "confidential")
    assert token("reviewer") not in str(page.context.cookies())
    button(page, "reviewer").click()
    button(page, "Sign out").click()
    field(page, "Token").fill(token("stranger"))
    button(page, "Sign in").click()
    sees(page, "Nothing is waiting.")
    expect(page.get_by_text("confidential")).to_have_count(0)
    page.goto(link)
    sees(page, "not found")

    team.configure(roles={name: held for name, held in ROLES.items() if name != "stranger"})
    sees(page, "Your sign-in is no longer valid.")


def test_signing_in_through_the_identity_provider(team, console, provider, new_page):
    team.configure(provider.config + TWO_DBAS)
    review = team.paused("static", script("by single sign-on"))

    def through_the_provider(name):
        provider.enrol(name, "dba")
        page = new_page()
        # The provider's own page links to a style sheet on the web.
        page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        page.goto(f"{console}/?review={review.id}")
        button(page, "Sign in with single sign-on").click()
        page.get_by_placeholder("sub").fill(name)
        button(page, "Authorize").click()
        return page

    with provider.running():
        page = through_the_provider("li")
        expect(opened(page)).to_contain_text("by single sign-on")
        button(page, "Approve").click()
        sees(page, "Nothing has run yet")
        with team.blocking("dba") as desk:
            desk.decide(review, Approve())
        team.configure(provider.config.replace('"signoff"', '"another"') + TWO_DBAS)
        sees(page, "Audience doesn't match")

    assert team.story(review) == [("li", "vote", "counted"), ("dba", "decision", "applied")]
    assert team.effects(review) == [("act", {"n": "by single sign-on"})]
