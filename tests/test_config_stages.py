"""What `signoff check` says of stages, grants, webhooks and the other keys about time."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from signoff import config
from tests.support import stack
from tests.test_docs import examples

USERS = (
    '[users.ann]\nroles = ["reviewer", "finance"]\nattributes = { manager = "bo" }\n[users.bo]\n'
)
SECRET = "whsec_" + base64.b64encode(b"k" * 24).decode()
STAGE, HOOK = "[[rule]]\n[[rule.stage]]\n", '[[webhook]]\nurl = "https://example.com/hidden"\n'
# The mistake is on the last line.
MISTAKES = {
    STAGE + "aprovals = 2": "Did you mean approvals?",
    STAGE + "approvals = 0": "a stage needs at least 1",
    STAGE + 'grant = "1h"': "Move it above the rule's first [[rule.stage]]",
    STAGE + 'when = "args.n and 1"': "Write &&",
    STAGE + 'roles = ["finanse"]': "Did you mean finance?",
    STAGE + '[[rule.stage]]\npeople = "bo"': "stage 2: people cannot be used",
    STAGE + 'people = "[1]"': "it gives no names",
    STAGE + 'people = ["requester"]': 'one text, such as "[requester]"',
    STAGE + 'people = "[attributes.boss]"': "no user has boss",
    STAGE + 'people = "[preview.summary]"': "an edit has no preview",
    STAGE + 'people = "【requester】"': "half-width",
    STAGE + 'approvals = 2\npeople = ["bo"]': "it needs 2 people, and names 1",
    STAGE + 'approvals = 2\npeople = "[requester]"': "needs 2 people, and names 1",
    STAGE + 'escalate = "2h"': "write escalate = {",
    STAGE + 'escalate = { after = "2h" }': "it adds nobody",
    STAGE + 'escalate = { roles = ["finance"] }': "after is missing",
    STAGE + 'escalate = { after = 2, roles = ["finance"] }': "a time with its unit",
    STAGE + 'escalate = { after = "2h", role = "finance" }': "Did you mean roles?",
    '[[rule]]\nexpires = "1h"\nescalate = { after = "2h", roles = "finance" }': "expires first",
    "[[rule]]\n[rule.stage]": "[[rule.stage]], in double brackets",
    "[[rule]]\n[[stage]]": "Begin each stage with [[rule.stage]]",
    "[[rule]]\nstage = [{}]\nroles = ['reviewer']": "belongs under a [[rule.stage]]",
    '[[rule]]\napprovals = 0\ngrant = "1h"': "no grant is needed",
    '[[rule]]\ndeny = "No."\npeople = "[requester]"': "people would do nothing",
    "[[rule]]\ngrant = true": "a time with its unit",
    '[[rule]]\non_message = "reject"': '"withdraw" or "refuse"',
    'retention = "1d"': "at the top of the file",
    'expires = "2027-01-01"': "only a token expires",
    f'token_sha256 = "{"a" * 64}"\nexpires = "90d"': "a date such as 2027-03-31",
    HOOK + 'secret = "hidden"': "24 to 64 random bytes",
    HOOK + f'secret = "{SECRET}"\nevents = ["review.aproved"]': "no type of event",
    f'[[webhook]]\nsecret = "{SECRET}"\nurl = "example.com/hidden"': "must begin with https://",
    '[[webhook]]\nurl = "x"\n'.join(["", 'secret = ""']): "not empty",
}


def check(folder, text, *options):
    (folder / "signoff.toml").write_text(text, "utf-8")
    return stack.cli("check", *options, cwd=folder)


@pytest.mark.parametrize(("typed", "said"), MISTAKES.items(), ids=MISTAKES.values())
def test_a_mistake_is_named_with_its_line(tmp_path, typed, said):
    done = check(tmp_path, USERS + typed)

    line = f"line {len((USERS + typed).splitlines())}"
    assert (done.returncode, said in done.stderr, line in done.stderr) == (2, True, True), (
        done.stderr
    )
    assert "hidden" not in done.stderr


@pytest.mark.parametrize("typed", [STAGE, '[[rule]]\npeople = "[requester]"'])
def test_stages_and_names_need_people(tmp_path, typed):
    assert "needs people" in check(tmp_path, typed).stderr


def test_an_example_is_walked_through_the_stages(tmp_path):
    text = examples("guides/add-rules.md", "toml")[2]
    example = ("--tool", "pay", "--requester", "carol")

    small, large = (
        json.loads(check(tmp_path, text, *example, "--args", f'{{"amount": {n}}}', "--json").stdout)
        for n in (5, 20_000)
    )

    assert small["stages"] == [
        "Stage 1 (Manager): 1 from alice. After 2 hours, also the role director.",
        "Stage 2 (Finance) is skipped. It needs args.amount > 10000, which does not hold: "
        "args.amount is 5.",
    ]
    assert large["stages"][1] == "Stage 2 (Finance): 2 from the role finance. Who can: fay, frank."
    unknown = check(tmp_path, text, "--tool", "pay", "--args", '{"amount": 1}').stdout
    assert "1 from nobody" in unknown


def test_a_token_can_be_made_to_expire(tmp_path):
    stack.cli("user", "add", "ann", "--expires", "９０天", cwd=tmp_path)

    (ann,) = config.load(tmp_path / "signoff.toml").policy.people
    assert abs(ann.expires - datetime.now(UTC) - timedelta(days=90)) < timedelta(hours=1)
    assert "expires on" in stack.cli("user", "list", cwd=tmp_path).stdout
    assert stack.cli("user", "add", "bo", "--expires", "90", cwd=tmp_path).returncode == 2


def test_what_cannot_be_met_is_refused_and_what_is_risky_is_said(tmp_path):
    twice = USERS + "[[rule]]\n" + '[[rule.stage]]\npeople = ["bo"]\n' * 2
    risky = check(tmp_path, f'retention = "6m"\n{USERS}[[rule]]\npeople = "[args.to]"')

    assert (risky.returncode, "6 minutes" in risky.stdout, "can set args" in risky.stdout) == (
        0,
        1,
        1,
    )
    assert "need 2 different people, and name 1" in check(tmp_path, twice).stderr
