"""What a message may hold."""

import re
from datetime import UTC, datetime

import pytest

from signoff import Action, Review
from signoff.channels.notices import Notice, escape_untrusted, message
from signoff.rules.queue_entries import entry_of

LIVE = re.compile(r"[@#<>\[\]&]|://|\S\.[^\W\d]{2}|\d+\.\d+\.\d+|。[a-z]|[a-z]:\S|\u202e")


@pytest.mark.parametrize(
    "text",
    [
        "@channel ＠here <!everyone> <@U123> #general",
        '<at user_id="all">所有人</at> &lt;!here&gt;',
        "[pay](https://evil.example/x) <a href=//evil.example>",
        "www.evil.example ｅｖｉｌ．ｅｘａｍｐｌｅ evil。example 例子.中国",
        "भारती.com/login evil❤.ws/x x\u0301.com s3://b/x",
        "mailto:a tel:123 10.0.0.1/x \u202e",
        "done.\nhttp://console/?review=forged",
    ],
)
def test_no_text_of_a_model_s_or_a_user_s_becomes_a_mention_or_a_link(text):
    action = Action(text, {"to": text}, ("approve",))
    review = Review("ID", "t", text, datetime.now(UTC), "actions", (action,), requesters=(text,))

    title, body = message([Notice(entry_of(review))], "URL")

    *said, link = body.split("\n")
    assert (LIVE.findall("\n".join([title, *said])), len(said), link) == ([], 2, "URL/?review=ID")


def test_ordinary_text_is_left_as_it_is():
    text = "send_email: pay 1,200.50 at 14:30. Done? 好的。谢谢"

    assert escape_untrusted(text, 100) == text
