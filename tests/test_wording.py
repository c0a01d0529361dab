import copy
import json
import pickle

import pytest

from signoff.errors import Invalid
from signoff.translatable import Text, dump, joined, load, plural, words

POSING = {"text": "a", "template": "b", "values": {}}
INNER = plural("{count} call of {tool}", "{count} calls of {tool}", 2, tool="{x.__class__}")
WHOLE = joined([words("Refused: {why}.", why=Invalid(INNER)), "", words("{args}", args=POSING)])


@pytest.mark.parametrize(
    "carry",
    [
        copy.copy,
        copy.deepcopy,
        lambda text: pickle.loads(pickle.dumps(text)),
        lambda text: load(json.loads(json.dumps(dump(text)))),
        lambda text: str(Invalid(text)),
    ],
)
def test_a_text_arrives_with_its_templates_and_values(carry):
    arrived = carry(WHOLE)
    assert arrived == f"Refused: 2 calls of {{x.__class__}}. {POSING}"
    refusal, args = arrived.values["parts"]
    assert refusal.values["why"].template == "{count} call of {tool}"
    assert refusal.values["why"].values == {"count": 2, "tool": "{x.__class__}"}
    assert args.values == {"args": POSING}


def test_a_plain_string_travels_as_it_is():
    assert dump("{plain}") == load("{plain}") == "{plain}"
    assert not isinstance(load("{plain}"), Text)


def test_a_template_from_outside_is_not_filled_in():
    assert load({"text": "Hello", "template": "{a.b:>999999999}", "values": {}}) == "Hello"
