"""The console before a team server, in Chromium."""

import contextlib
import re

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from signoff import Approve, Edit, Reject, SignoffError
from tests.support import hosted_providers, stack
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

[auth.keycloak]
client_id = "signoff"
client_secret = "-"
server_metadata_url = "{keycloak}/.well-known/openid-configuration"
expose_tokens = ["access"]
"""
SINGLE_SIGN_ON = "Sign in with single sign-on"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    return Provider(tmp_path_factory.mktemp("provider"))


@pytest.fixture(scope="module")
def keycloak():
    with hosted_providers.serve("keycloak") as running:
        yield running


@pytest.fixture(scope="module")
def running_console(team_server, provider, keycloak, tmp_path_factory):
    """It is started with an admin's token, which it must never use."""
    folder, port = tmp_path_factory.mktemp("console"), stack.free_port()
    (folder / ".streamlit").mkdir()
    (folder / ".streamlit/secrets.toml").write_text(
        SECRETS.format(port=port, provider=provider.url, keycloak=keycloak.url)
    )
    with stack.console(folder, team_server.url, "--token", token("admin"), port=port) as running:
        yield running


@pytest.fixture
def console(running_console):
    return running_console.console


def signed_in(page, address, name):
    page.goto(address)
    field(page, "Token").fill(token(name))
    button(page, "Sign in").click()
    expect(button(page, name)).to_be_visible()
    return page


def sign_out(page, name):
    button(page, name).click()
    button(page, "Sign out").click()


def signed_out(page):
    expect(field(page, "Token")).to_be_visible()


def ticket(page):
    (cookie,) = [each for each in page.context.cookies() if each["name"] == "signoff_ticket"]
    return cookie


class SlowLine:
    """Between a tab and the console."""

    def __init__(self, page):
        self.page, self.held = page, None
        page.route_web_socket(re.compile("stream"), self._connect)

    def _connect(self, socket):
        self.console = socket.connect_to_server()
        socket.on_message(
            lambda m: self.console.send(m) if self.held is None else self.held.append(m)
        )

    @contextlib.contextmanager
    def delaying_the_click_on(self, target):
        """It arrives after the block, and before any refresh."""
        target.click(trial=True)
        self.held = []
        target.click()
        yield
        self.console.send(max(self.held, key=len))  # the others are refreshes
        self.held = None


def test_the_socket_takes_no_page_from_another_port(console):
    address = f"{console.replace('http', 'ws')}/_stcore/stream"
    with connect(address, origin=console, proxy=None):
        pass
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, origin=f"http://localhost:{stack.free_port()}", proxy=None)


def test_two_people_decide_one_review_each_in_their_own_name(team, console, new_page):
    team.configure(TWO_DBAS)
    review = team.paused("batched", script("first draft"))
    link = f"{console}/?review={review.id}"
    first, asker = signed_in(new_page(), link, "dba"), signed_in(new_page(), link, "asker")

    sees(first, "Rule 1 · 0 of 2 approvals, from dba · Still can: dba, dba2, dba3, admin")
    expect(rows(first, "first draft")).to_contain_text("asker · batched · 0 of 2 approvals")
    sees(asker, "You asked for this, so someone else must approve it.")
    sees(asker, "Nothing waits for you.")
    expect(button(asker, "Approve").first).to_be_disabled()
    expect(button(asker, "Withdraw")).to_be_enabled()

    send_edit(first, n="second draft")
    sees(first, "Nothing has run yet")
    sees(asker, "dba has proposed an edit.")
    asker.close()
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


@pytest.mark.heavy
def test_nothing_of_one_person_s_reaches_the_next(team, console, page):
    review = team.paused("batched", script("confidential"))
    link = f"{console}/?review={review.id}"
    page.goto(link)
    field(page, "Token").fill("wrong")
    button(page, "Sign in").click()
    sees(page, "The server does not know this token.")
    expect(page.get_by_text("confidential")).to_have_count(0)

    line = SlowLine(apart := page.context.new_page())
    signed_in(apart, link, "admin")
    first = ticket(page)
    field(page, "Token").fill(token("reviewer"))
    button(page, "Sign in").click()
    sees(page, "confidential")
    assert token("reviewer") not in str(page.context.cookies())
    assert (ticket(page)["httpOnly"], ticket(page)["value"] != first["value"]) == (True, True)

    with line.delaying_the_click_on(button(apart, "Approve")):
        sign_out(page, "reviewer")
        signed_out(page)
    signed_out(apart)
    apart.reload()
    signed_out(apart)
    apart.close()
    field(page, "Token").fill(token("stranger"))
    button(page, "Sign in").click()
    sees(page, "Nothing is waiting.")
    expect(page.get_by_text("confidential")).to_have_count(0)
    page.goto(link)
    sees(page, "not found")
    assert team.trail(review) == []

    team.configure(roles={name: held for name, held in ROLES.items() if name != "stranger"})
    sees(page, "Your sign-in is no longer valid.")


@pytest.mark.long
def test_signing_in_through_the_identity_provider(team, console, provider, new_page):
    team.configure(provider.config + TWO_DBAS)
    review = team.paused("static", script("by single sign-on"))

    with provider.running():
        provider.enrol("li", "dba")
        page = new_page()
        # The provider's own page links to a style sheet on the web.
        page.context.route(re.compile("^https:"), lambda route: route.abort())
        page.goto(f"{console}/?review={review.id}")
        signed_out(page)
        by_token = signed_in(page.context.new_page(), f"{console}/?review={review.id}", "dba2")
        button(page, SINGLE_SIGN_ON).first.click()
        page.get_by_placeholder("sub").fill("li")
        button(page, "Authorize").click()
        expect(opened(page)).to_contain_text("by single sign-on")
        button(page, "Approve").click()
        sees(page, "Nothing has run yet")
        with team.blocking("dba") as desk:
            desk.decide(review, Approve())
        team.configure(provider.config.replace('"signoff"', '"another"') + TWO_DBAS)
        sees(page, "Audience doesn't match")
        team.configure(provider.config + TWO_DBAS)
        expect(button(page, "li")).to_be_visible()
        page.reload()
        expect(button(page, "li")).to_be_visible()

        sign_out(by_token, "dba2")
        signed_out(page)
        page.reload()
        signed_out(page)

    assert team.story(review) == [("li", "vote", "counted"), ("dba", "decision", "applied")]
    assert team.effects(review) == [("act", {"n": "by single sign-on"})]


@pytest.mark.long
def test_a_sign_in_outlives_its_tokens_until_the_provider_ends_it(
    team, running_console, keycloak, page
):
    team.configure(keycloak.config + TWO_DBAS)
    review = team.paused("batched", script("first draft"))
    keycloak.seconds, keycloak.at_the_keyboard, frames = 2, None, []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
    page.goto(f"{running_console.console}/?review={review.id}")
    button(page, f"{SINGLE_SIGN_ON} (keycloak)").click()
    sees(page, "Single sign-on did not succeed.")

    li = keycloak.at_the_keyboard = hosted_providers.Account("li", roles=["dba"])
    button(page, f"{SINGLE_SIGN_ON} (keycloak)").click()
    button(page, "Edit").click()
    field(page, "n").fill("second draft")
    renewals = keycloak.renewals
    stack.eventually(lambda: page.wait_for_timeout(100) or keycloak.renewals >= renewals + 2)
    button(page, "Show changes").click()
    button(page, "Send edited version").click()
    (vote,) = stack.eventually(lambda: page.wait_for_timeout(100) or team.trail(review))
    with team.blocking("admin") as desk:
        (proposal,) = desk.thread(review.thread_id).reviews
    page.goto(f"{running_console.console}/?review={proposal.id}")  # it may have moved on
    sees(page, f"Approved by li@example.com (…{li.id[-8:]})")
    assert (vote.by, vote.actions[0].approved) == (li.id, {"n": "second draft"})

    keycloak.refresh_tokens.clear()
    sees(page, "the identity provider has ended this sign-in")
    button(page, f"{SINGLE_SIGN_ON} (keycloak)").click()
    button(page, "li").click()
    button(page, "Sign out").click()
    stack.eventually(lambda: page.wait_for_timeout(100) or keycloak.at_the_keyboard is None)
    signed_out(page)

    logs = [log.read_text() for log in running_console.folder.rglob("*.log")]
    seen = str([frames, page.context.cookies(), running_console.printed, logs])
    assert ("access_denied" in seen, "second draft" in seen) == (True, True)
    assert [token for token in keycloak.issued if token[-40:] in seen] == []


@pytest.mark.long
def test_time_left_sorts_the_queue_and_the_numbers_come_from_the_trail(team, console, page):
    team.configure(
        '[[rule]]\ngraph = "per_call"\nexpires = "90m"\n'
        '[[rule]]\ngraph = "static"\nexpires = "3d"\n'
    )
    for graph in ("batched", "static", "per_call"):
        team.paused(graph, script("timed"))
    timed = rows(signed_in(page, console, "reviewer"), "timed")

    expect(timed).to_contain_text(["batched", "3 days left", "min left"])
    button(page, "Filter").click()
    page.get_by_text("Least time left first").click()
    expect(timed).to_contain_text(["min left", "3 days left", "batched"])

    def asks(tool, *values):
        requests = [{"name": tool, "args": {"n": n}} for n in values]
        allowed = {"action_name": tool, "allowed_decisions": ["approve", "edit", "reject"]}
        ask = {"action_requests": requests, "review_configs": [allowed] * len(values)}
        return team.paused("question", {"ask": ask})

    with team.blocking("reviewer") as desk:
        desk.decide(asks("look_up", 1, 2, 2, 2, 2), *[Approve()] * 5)
        desk.decide(asks("remit", 1, 2, 3), Approve(), Edit(n=4), Reject())
        waiting = len(list(desk.waiting()))
    page.get_by_role("link", name="Numbers").click()

    sees(page, "look_up in question: 5 times")
    expect(page.get_by_test_id("stMetric").first).to_have_text(f"Waiting now{waiting}")
    paid = page.locator(".literal tr", has=page.get_by_text("remit", exact=True))
    expect(paid.locator("td")).to_have_text(["remit", "1", "1", "1", *["0"] * 5])
    expect(page.get_by_test_id("stVegaLiteChart").locator("svg.marks, canvas")).to_have_count(2)
    advice = page.locator("code", has_text="look_up")
    expect(advice).to_contain_text("""when = 'args in [{"n": 2}, {"n": 1}]'""")

    pasted = advice.inner_text() + "\n"
    team.configure(pasted + TWO_DBAS)
    assert stack.cli("check", cwd=team.folder).returncode == 0
    team.configure(TWO_DBAS)  # or the server would approve the next at once
    review = asks("look_up", 2)
    team.configure(TWO_DBAS + pasted)  # which check refuses: the first rule hides the second
    with team.blocking("dba") as desk, pytest.raises(SignoffError, match="guard is closed"):
        desk.decide(review, Approve())
    team.configure(TWO_DBAS)
    page.reload()
    sees(page, "No rule is suggested: it could override rule 1.")
    expect(advice).to_have_count(0)
