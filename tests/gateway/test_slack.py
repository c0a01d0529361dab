"""Deciding in Slack: mostly through a gateway, so that its server can be taken away."""

import contextlib

import pytest

from signoff import Approve, Edit
from tests.conftest import emptied
from tests.support import proxy, stack
from tests.support.foreign import script
from tests.support.slack import APP, BOT, CHANNEL, SECRET, TABLE, call_back, stand_in
from tests.support.team import before, server

ACCOUNTS = {"asker": "U0ASK", "dba": "U0DBA1", "dba2": "U0DBA2", "reviewer": "U0REV"}
RULE = f'[[rule]]\nroles = ["dba"]\ncards = ["slack:{CHANNEL}"]\n'


def configured(team, rules):
    team.configure(rules)
    text = (file := team.folder / "signoff.toml").read_text()
    for name, account in ACCOUNTS.items():
        text = text.replace(f"[users.{name}]\n", f'[users.{name}]\nslack = "{account}"\n')
    (draft := team.folder / "draft.toml").write_text(text)
    draft.replace(file)
    return team


@pytest.fixture(scope="module")
def slack():
    with stand_in() as running:
        yield running


@pytest.fixture
def own_slack():
    """For a second gateway before the same server. The first one posts its cards too."""
    with stand_in() as running:
        yield running


@contextlib.contextmanager
def serving(team, upstream, slack):
    with stack.gateway(team.folder, upstream, SLACK_API_URL=slack.url) as running:
        team.url, team.log = running.url, running.log
        yield running


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, stock, slack):
    team = before(tmp_path_factory.mktemp("slack"), emptied(stock))
    with serving(team, stock.url, slack):
        yield team


def test_two_clicks_run_it_and_no_other_counts(gateway, slack):
    team = configured(gateway, TABLE + RULE + 'approvals = 2\nexpires = "4h"\n')
    review = team.paused("batched", script(7))
    words, buttons = slack.card(review)
    assert ("asker asks" in words, "· n: 7" in words, "4 hours left" in words) == (True,) * 3

    def press(user, **more):
        payload = slack.press(user, "approve", buttons["approve"], **more)
        assert call_back(team.url, payload) == 200
        return slack.told(user), payload

    forged = slack.press("U0DBA2", "approve", review.id)
    assert call_back(team.url, forged, "guess") == call_back(team.url, forged, age=400) == 401
    assert call_back(team.url, "x" * 999_987) == 413  # a byte too many, once it is in a form
    assert 'add slack = "U0NEW"' in press("U0NEW")[0]
    assert "own workspace" in press("U0DBA2", team="T0002")[0]
    assert "no role that may" in press("U0REV")[0]
    said, first = press("U0DBA1")
    assert ("counted" in said and review.id not in said, call_back(team.url, first)) == (True, 200)
    slack.card(review, "Approved by dba.")
    with team.blocking("dba") as desk:
        desk.decide(review, Edit(n=8))
    assert "Nothing was decided" in press("U0DBA2")[0]
    edited = slack.card(review, "· n: 8")[1]["approve"]
    call_back(team.url, slack.press("U0DBA2", "approve", edited))

    words, buttons = slack.card(review, "The run has finished.")
    assert ("Approved by dba, dba2." in words, buttons) == (True, {})
    assert (team.effects(review), slack.private) == ([("act", {"n": 8})], [])
    assert [(by, kind) for by, kind, _ in team.story(review)] == [
        ("slack:U0NEW", "attempt"),
        ("slack:U0DBA2", "attempt"),
        ("reviewer", "attempt"),
        *[("dba", "vote")] * 2,
        *[("dba2", "decision")] * 2,
    ]
    assert not any(each in team.log.read_text() + str(team.trail()) for each in (BOT, SECRET))


def test_over_a_socket_a_rejection_takes_its_reason_to_the_agent(gateway, slack):
    team = configured(gateway, f'[slack]\nbot_token = "{BOT}"\napp_token = "{APP}"\n{RULE}')
    slack.refusals += [1, "internal_error"]
    review = team.paused("batched", script(1))
    press = slack.press("U0DBA1", "reject", slack.card(review)[1]["reject"])

    assert call_back(team.url, press) == 404
    first = stack.eventually(lambda: slack.sockets)[0]
    first.send('{"type": "disconnect"}')
    stack.eventually(lambda: slack.sockets and first not in slack.sockets)
    slack.over_the_socket(slack.press("U0DBA1", "reject", review.id))
    slack.over_the_socket(slack.submit("U0DBA1", "太贵了 <!here>"))

    assert slack.card(review, "Reason: 太贵了 <!here>")[1] == {}
    with team.blocking("dba") as desk:
        (result,) = [each for each in desk.thread(review.thread_id).messages if each.call]
    assert (result.status, result.text, team.effects(review)) == ("rejected", "太贵了 <!here>", [])


@pytest.mark.heavy
def test_what_is_hidden_has_only_its_link_and_its_card_still_follows(gateway, slack):
    team = configured(gateway, TABLE + RULE + "notify_args = false\n")
    review = team.paused("batched", script("confidential"))
    assert slack.card(review, "Decide it in the console")[1] == {}

    call_back(team.url, slack.press("U0DBA1", "approve", review.id))
    assert "must be approved in the console" in slack.told("U0DBA1")
    with team.blocking("dba") as desk:
        desk.decide(review, Approve())

    slack.card(review, "Approved by dba.")
    assert "confidential" not in str(slack.messages)


@pytest.mark.long
def test_a_click_outlasts_a_server_that_is_away_and_a_kill(tmp_path, stock, own_slack):
    slack = own_slack
    team = configured(before(tmp_path, stock), TABLE + RULE)
    with contextlib.ExitStack() as away:
        between = away.enter_context(proxy.before(stock.url))
        with serving(team, between.url, slack) as process:
            review = team.paused("batched", script(1))
            slack.card(review)
            between.refuse(".*", 503)
            assert call_back(team.url, slack.press("U0DBA1", "approve", review.id)) == 200
            assert "goes on trying" in slack.told("U0DBA1")
            process.kill()
    assert team.effects(review) == []

    with serving(team, stock.url, slack):
        slack.card(review, "The run has finished.")

    assert team.effects(review) == [("act", {"n": 1})]


@pytest.mark.long
def test_inside_a_server_both_ways_in_decide(tmp_path, slack):
    with server(tmp_path, SLACK_API_URL=slack.url) as team:
        configured(team, f'{TABLE}app_token = "{APP}"\n{RULE}')
        first, second = (team.paused("batched", script(n)) for n in (1, 2))
        presses = [
            slack.press("U0DBA1", "approve", slack.card(each)[1]["approve"])
            for each in (first, second)
        ]

        assert call_back(team.url, presses[0]) == 200
        slack.over_the_socket(presses[1])

        for n, review in enumerate((first, second), 1):
            slack.card(review, "The run has finished.")
            assert team.effects(review) == [("act", {"n": n})]
