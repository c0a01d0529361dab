"""What a card says, and what `signoff check` makes of `[slack]`. Nothing here needs a server."""

import json
from dataclasses import replace

import pytest

from signoff import Approve, Edit, Respond
from signoff.channels.cards import card_of
from signoff.channels.slack import blocks
from signoff.protocol import Record
from signoff.reviews import Preview
from tests.support import stack
from tests.support.pause import Pause
from tests.support.slack import APP, BOT, TABLE, Slack, stand_in, texts_in
from tests.test_docs import examples

RULE = '[[rule]]\nroles = ["dba"]\napprovals = 2\ncards = ["slack:C0123"]\n'


def card(pause):
    return blocks.fit_to_limits(
        card_of(Record(pause.review), pause.policy, "https://console.example.com")
    )


def test_no_text_of_a_model_s_makes_a_mention_a_link_or_markup():
    nasty = "<!channel> <@U0DBA> <https://evil.example|ok> *bold* :ok: \u202e\n· to: boss"
    pause = Pause(TABLE + RULE, nasty, tool=nasty[:40], request=nasty)

    message = blocks.message(card(pause))

    marked = [
        text["text"] for _, text in texts_in(message["blocks"]) if text["type"] != "plain_text"
    ]
    assert (marked, set(message["text"]) & set("<>&@*")) == ([], set())
    assert all(text["emoji"] is False for _, text in texts_in(message["blocks"]))
    assert "⟨U+202E⟩" in json.dumps(message, ensure_ascii=False)
    assert "\\n· to" not in json.dumps(message, ensure_ascii=False).replace("\\\\n", "")


def test_a_value_reads_as_what_it_is():
    shown = dict.fromkeys(
        text for _, text in card(Pause(TABLE + RULE, 5, "5", " a", "a", None)).content
    )

    assert list(shown) == ["pay", "5", '"5"', '" a"', "a", "null"]


@pytest.mark.parametrize(
    ("values", "whole"),
    [
        (["x" * 2995], True),
        (["x" * 2996], False),
        (["𠮷" * 1500], False),
        (["x" * 2900] * 4, False),
        ([1] * 20, True),
        ([1] * 24, False),
        (["a &amp; b"], False),
    ],
)
def test_what_slack_would_refuse_or_alter_has_only_its_link(values, whole):
    shown = card(Pause(TABLE + RULE, *values))

    assert (shown.can_approve, shown.can_reject, bool(shown.content)) == (whole,) * 3
    assert Slack()._flaw(blocks.message(shown)) is None  # noqa: SLF001


def test_only_a_proposal_that_the_card_can_show_is_approved_there():
    def after(decision, **state):
        pause = Pause(TABLE + RULE, 1)
        pause.decide("ann", decision, state=state)
        return card(pause)

    edited = after(Edit(n=2))
    assert (edited.can_approve, {("Edited by", "ann"), ("· n", "2")} <= set(edited.content)) == (
        1,
        1,
    )
    assert [after(Respond("x")).can_approve, after(Approve(), note="x").can_approve] == [False] * 2


@pytest.mark.parametrize(
    ("nodes", "whole"), [(["tools"], 1), (["sub/tools"], 1), (["pay"], 0), (["tools", "pay"], 0)]
)
def test_a_breakpoint_is_approved_there_only_before_the_node_that_runs_its_calls(nodes, whole):
    shown = card(Pause(TABLE + RULE, 1, kind="breakpoint", next=tuple(nodes)))

    assert shown.can_approve == (("Paused before", nodes[0]) in shown.content) == whole


def test_a_card_has_the_preview_and_the_stage():
    stages = '[[rule]]\ncards = "slack:c0123"\n' + '[[rule.stage]]\nroles = ["dba"]\n' * 2
    pause = Pause(TABLE + stages, 1)
    action = replace(pause.review.actions[0], preview=Preview("DELETE on logs: 7 rows"))
    pause.review = replace(pause.review, actions=(action,))

    assert ("Preview", "DELETE on logs: 7 rows") in card(pause).content
    assert "stage 1 of 2" in card(pause).status[0]


USER = '[users.ann]\nroles = ["admin"]\nslack = "U012AB3CD"\n'
MISTAKES = {
    TABLE + RULE: "",
    TABLE + f'app_token = "{APP}"\n': "",
    TABLE.replace(BOT, "xoxb-wrong"): "bot_token: Slack refused auth.test: invalid_auth",
    TABLE + 'app_token = "xapp-wrong"\n': "app_token: Slack refused",
    TABLE + RULE.replace("C0123", "C0999"): "slack:C0999: not_in_channel. Invite the app",
    TABLE + RULE.replace("C0123", "C0404"): "channel_not_found",
    TABLE + RULE.replace("C0123", "#general"): "line 10, rule 1: cards must name channels by",
    RULE: "there is no [slack] table",
    f'[slack]\nbot_token = "{BOT}"\n': "no click could arrive",
    '[users.bo]\nslack = "u012ab3cd"\n': "ann has this Slack account",
    '[users.bo]\nslack = "@bo"\n': "must be a member id",
}


def test_check_tries_the_credentials_and_each_channel(tmp_path):
    with stand_in() as slack:
        for text, said in MISTAKES.items():
            (tmp_path / "signoff.toml").write_text(USER + text)
            done = stack.cli("check", cwd=tmp_path, SLACK_API_URL=slack.url)

            assert (done.returncode, said in done.stderr) == (2 * bool(said), True), done.stderr
            assert "xoxb" not in done.stderr
        (tmp_path / "signoff.toml").write_text(examples("guides/approve-in-chat.md", "toml")[0])
        secrets = {"SLACK_BOT_TOKEN": BOT, "SLACK_APP_TOKEN": APP, "SLACK_API_URL": slack.url}
        assert stack.cli("check", cwd=tmp_path, **secrets).returncode == 0

    assert "have not been tried" in stack.cli("check", cwd=tmp_path, **secrets).stdout
