import json
from datetime import UTC, datetime
from string import Formatter

import pytest

from graphs.tools import rows
from reviewer_ui import i18n
from reviewer_ui.catalogue import FOLDER, STORED
from reviewer_ui.i18n import t, translated
from signoff import Action, Edit, Invalid
from signoff.durable.restart import CUT_OFF
from signoff.reviews import Preview, gates, warnings
from signoff.reviews.arguments import edited_args
from signoff.rules.rule import Rule
from signoff.rules.stages import Stage
from signoff.rules.standing import Need
from signoff.runtime.thread_rows import UNREADABLE
from signoff.runtime.threads import CANCELLED
from signoff.translatable import Text, dump, load, moment, words
from tests.support import catalogue
from tests.support.catalogue import forms

NOW = datetime.now(UTC)
CHINESE = [each for each in catalogue.read(FOLDER / "zh.po") if each.id]


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setattr(i18n, "language", lambda: "zh")


def fields(template):
    return {(name, spec, how) for _, name, spec, how in Formatter().parse(template) if name}


def test_every_sentence_has_its_chinese_and_none_is_left_over():
    def entries(messages):
        return {(*forms(each.id), *each.auto_comments) for each in messages if each.id}

    translations = (each for each in CHINESE if all(forms(each.string)) and not each.fuzzy)
    assert entries(catalogue.in_the_code()) == entries(translations), catalogue.__doc__


def test_translations_keep_their_placeholders():
    for each in CHINESE:
        english, *others = map(fields, [*forms(each.id), *forms(each.string)])
        assert others == [english] * len(others), each.id
        assert STORED not in each.auto_comments or not any(spec for _, spec, _ in english)


def test_an_error_and_a_rule_are_worded_here_after_travelling(chinese):
    with pytest.raises(Invalid) as refused:
        edited_args(Action("Approve", {"to": 1}, ("edit",)), Edit({"{to}": 2}))
    need = Need(0, "pay", Rule(number=2), Stage(("dba", "admin")), (), 2, ("bob",), since=NOW)

    error, rule = (load(json.loads(json.dumps(dump(str(x))))) for x in (refused.value, need.words))

    assert translated(error) == "Approve 没有参数 '{to}'。是不是想写 to？"
    assert (
        translated(rule)
        == "pay 需要 2 人批准，人选：角色 dba 或 admin（规则 2）。可以批准的人：bob。"
    )


def test_our_own_sentences_are_known_again_as_plain_strings(chinese):
    fixed = [text for name, text in vars(warnings).items() if name.isupper()]
    for text in [*fixed, gates.OUT_OF_REACH, UNREADABLE, CUT_OFF, CANCELLED]:
        assert translated(json.loads(json.dumps(text))).endswith("。")
    counted = rows.counted("DELETE", ("Approve",), 1200).summary
    lacking = Preview.unavailable("its tables share rows.").summary
    assert translated(f"1. {counted}\n2. {lacking}") == (
        "1. 对 Approve 执行 DELETE，将影响 1,200 行。\n2. 没有预览：它涉及的表含有相同的行。"
    )


def test_what_others_wrote_stays_as_it_is(chinese):
    assert translated("Approve") == "Approve"
    assert t("Sending: {what}", what="That did not work.") == "正在发送：That did not work."
    assert translated(Text("From a newer server", "Sending: {what}", {})) == "From a newer server"


@pytest.mark.parametrize(
    ("language", "said", "spans"),
    [
        ("en", "Superseded: a new message closed this on Mar 4, 2020 at 05:06.", "2 min, 3 days"),
        ("zh", "已被取代：一条新消息于 2020年3月4日 05:06 关闭了这一项。", "2分钟, 3天"),
    ],
)
def test_times_follow_the_language_and_the_browsers_zone(monkeypatch, language, said, spans):
    monkeypatch.setattr(i18n, "language", lambda: language)
    monkeypatch.setattr(i18n, "zone", lambda: UTC)
    when = moment(datetime.fromisoformat("2020-03-04T13:06+08:00"))
    assert translated(words("Superseded: a new message closed this {when}.", when=when)) == said
    assert f"{i18n.format_duration(120)}, {i18n.format_duration(3 * 86400)}" == spans
