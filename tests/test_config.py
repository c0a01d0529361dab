"""`signoff.toml` as people type it, `signoff check`, and `signoff user`."""

import hashlib
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

from signoff import Action, Edit, Invalid, Review, config
from signoff.cli import app
from signoff.config import users
from signoff.reviews import Preview, ballots
from signoff.reviews.choices import Choice
from signoff.reviews.review import Vote
from signoff.rules import Policy, conditions
from tests.support.stack import free_port

PEOPLE = '[users.a]\nroles = ["dba"]\n[users.b]\nroles = ["dba"]\n'
RULES = """
[[rule]]
graph = "dba"
tool = "execute_*"
when = "preview.rows > 1000"
roles = ["dba"]
approvals = 2
expires = "4 hours"

[[rule]]
tool = "send_email"
when = "args.to.endsWith('@example.com') && requester != 'intern'"
approvals = 0

[[rule]]
node = "pay"
roles = ["dba"]
"""


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "langgraph.json").write_text('{"graphs": {"dba": "", "office": ""}}')
    return tmp_path / "signoff.toml"


def signoff(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


MISTAKES = {
    "[[rule]]\naprovals = 2": "line 6, rule 1: 'aprovals' is not known. Did you mean approvals?",
    "[[rules]]\napprovals = 2": "line 5: 'rules' is not known. Did you mean rule?",
    "[rule]\napprovals = 2": "double brackets",
    "approvals = 2": "line 5, user b: 'approvals' is not known. It belongs under a [[rule]] line.",
    '[[rule]]\nRoles = ["dba"]': "Did you mean roles?",
    '[[rule]]\napprovals = "2"': "without quotes",
    "[[rule]]\napprovals = true": "whole number",
    "[[rule]]\napprovals ＝ 2": "Use half-width",
    "[[rule]]\nroles = [“dba”]": "plain quotes",
    '[[rule]]\nroles = ["dba，ops"]': "several roles in one",
    "[[rule]]\nroles = []": "names no role",
    '[[rule]]\nroles = ["dbaa"]': "nobody has the role 'dbaa'. Did you mean dba?",
    '[[rule]]\nself_approval = "false"': "true or false",
    '[[rule]]\ntool = "send_email, delete_record"': "Write a rule for each name",
    '[[rule]]\ntool = "delete_.*"': "a pattern with * and ?",
    '[[rule]]\ntool = "send_email。"': "a pattern with * and ?",
    '[[rule]]\ntool = ""': "not empty",
    '[[rule]]\ngraph = "ofice"': "no graph 'ofice'. Did you mean office?",
    "[[rule]]\nexpires = 4": "with its unit",
    '[[rule]]\nexpires = "4 months"': "with its unit",
    '[[rule]]\nwhen = "arg.n > 1"': "It can use args, preview, requester, attributes",
    '[[rule]]\nwhen = "args.n > 1 and args.m"': "Write &&",
    '[[rule]]\nwhen = "args.n ＞ 1"': "half-width",
    '[[rule]]\nwhen = "preview.row > 1"': "Did you mean rows?",
    "[[rule]]\nwhen = \"preview.rows == '5'\"": "without quotes",
    "[[rule]]\nwhen = \"preview.tables == 'customers'\"": "its tables are a list",
    "[[rule]]\nwhen = \"preview.tables.contains('customers')\"": "its tables are a list",
    "[[rule]]\nwhen = \"preview.kind == ['DELETE']\"": "kind is a text",
    '[oidc]\naudience = "a"\nissuer = "https://a.example/.well-known/x"': "Delete from",
    '[oidc]\naudience = "a"\nissuer = "https://login.microsoftonline.com/common/v2.0"': "tenant",
    "[[rule]]\nwhen = \"requester in ['Li']\"": "so write ['li']",
    '[[rule]]\nwhen = "requester"': "not true or false",
    '[[rule]]\ntool = "*"\n[[rule]]\ntool = "x"\napprovals = 2': "rule 2: rule 1 matches all",
    '[[rule]]\nnotify = "json://me:secret@example.com"': "password in clear",
    '[oidc]\nissuer = "https://example.com"': "audience is missing",
    "[oidc]\naudience = []": "names no audience",
    '[oidc]\nname_claim = "preferred_username"': "line 6, oidc: name_claim names a claim that can",
    '[oidc]\nissuer = "https://accounts.google.com"\naudience = "a"': 'Add domain = "example.com"',
    '[oidc]\nissuer = "http://example.com"\naudience = "a"': "the provider's address",
    "[[rule]]\nnumber = 2": "'number' is not known. Known here: name, when, roles,",
    '[oidc]\nisuer = "a"': "line 6, oidc: 'isuer' is not known. Did you mean issuer?",
    "[[oidc]]": "line 5: oidc must be a table",
    "[[rule]]\n[[rule]]\n[[rule.stages]]": "line 7, rule 2: 'stages' is not known",
    '[users."li.wei"]\n\nrole = "a"': "line 7, user li.wei: 'role' is not known.",
    '[users]\nc = "secret"': "line 6, user c: write each user as [users.NAME]",
    '[users." "]': "the name must be text",
    "[users.A]": "the same person as a",
    "[users.张三]": '[users."张三"]',
    'token_sha256 = "signoff_secret"': "never the token",
}


@pytest.mark.parametrize(("typed", "told"), MISTAKES.items())
def test_a_mistake_is_named_with_its_place_and_a_suggestion(file, typed, told):
    file.write_text(PEOPLE + typed + "\n", "utf-8")

    code, said = signoff("check")

    assert (code, told in said, "secret" in said) == (2, True, False), said
    with pytest.raises(Invalid):  # as the guard and the watcher read it
        config.load()


def test_every_mistake_is_named_at_once(file):
    file.write_text(PEOPLE + "[[rule]]\nrole = 1\n[[rule]]\nexpire = 1\napprovals = -1\n")

    assert signoff("check")[1].count("signoff.toml, line") == 3


def test_a_bad_value_hides_no_mistake_that_spans_tables(file):
    token = f'token_sha256 = "{"a" * 64}"'
    file.write_text(f"[users.a]\nroles = 1\n{token}\n[users.' A']\n{token}\n")
    assert re.findall(r"line (\d)", signoff("check")[1]) == ["2", "4", "5"]

    file.write_text("[[rule]]\ntool = 1\napprovals = 2\n")
    assert re.findall(r"line (\d)", signoff("check")[1]) == ["2", "3"]


def test_clients_are_sent_the_rules_whole_but_for_their_addresses(file):
    policy = config.parse(PEOPLE + RULES + 'notify = "json://secret@localhost"', file).policy

    sent = json.dumps(policy.dump())

    assert "secret" not in sent
    newer = json.loads(sent.replace('"approvals"', '"unknown": 1, "approvals"'))
    assert Policy.load(newer) == config.parse(PEOPLE + RULES, file).policy


@pytest.mark.parametrize("typed", ['roles = ["dba"]', "approvals = 2", "self_approval = false"])
def test_a_rule_that_needs_people_is_an_error_without_any(file, typed):
    file.write_text(f'[[rule]]\nexpires = "1h"\n{typed}\n')

    assert "line 3, rule 1" in signoff("check")[1]


@pytest.mark.parametrize(
    ("typed", "told"), [("aprovals = 2", "mean approvals?"), ("[[rule]]", "rule 1 matches all")]
)
def test_up_does_not_start_on_a_file_that_check_refuses(file, typed, told):
    file.with_name("langgraph.json").write_text('{"auth": {"path": "signoff.guard:auth"}}')
    file.write_text(f"[[rule]]\n{typed}\n")

    code, said = signoff("up", "--no-console", "--port", str(free_port()))

    assert (code, told in said) == (2, True)


def test_a_missing_file_is_open_mode_only_under_its_usual_name():
    assert signoff("check") == (0, "There is no signoff.toml: open mode, users: 0, rules: 0.")
    os.environ["SIGNOFF_CONFIG"] = "elsewhere.toml"
    assert signoff("check")[0] == 2


@pytest.mark.parametrize("time", ["4h", "4 Hours", " 240m ", "3h 60 min", "４小时"])
def test_a_file_as_editors_save_it_gives_the_same_rules(file, time):
    untidy = (PEOPLE + RULES).replace("4 hours", time).replace('["dba"]', '" DBA"')
    file.write_text(untidy, "utf-8-sig", newline="\r\n")

    assert config.load() == config.parse(PEOPLE + RULES, file)


@pytest.mark.parametrize(
    ("example", "told"),
    [
        ("--graph DBA --tool execute_sql --rows 1001", "governed by rule 1: 2 × dba"),
        ("--graph dba --tool execute_sql --rows 1000", "the default rule: 1 × reviewer"),
        ("--graph dba --tool execute_sql", "until rule 1 is corrected"),
        ('--graph x --tool send_email --args {"to":"a@example.com"}', "rule 2: no approval"),
        ('--graph x --tool send_email --args {"to":"a@example.com"} --requester Intern', "default"),
        ('--graph x --tool send_email --args {"to":"a@example.com\\u0000.evil"}', "holds a NUL"),
        ("--graph x --node billing/pay", "governed by rule 3"),
        ("--tool execute_sql", "needs --graph"),
        ("--graph x --tool refund", "That holds if the call pauses, or if its agent has Signoff()"),
        ("--graph x --tool refund --explain", "rule 1 is for the graph dba, and this has 'x'."),
        ("--graph dba --tool execute_sql --rows 9 --explain", "not hold: preview.rows is 9."),
        ("--graph dba --node x --explain", "for the tool execute_*, and this has none."),
    ],
)
def test_it_says_which_rule_governs_an_example(file, example, told):
    file.write_text(PEOPLE + RULES)

    assert told in signoff("check", *example.split())[1]


@pytest.mark.parametrize(
    "when", ["preview.rows > 1000", "has(preview.rows) && preview.rows > 1000"]
)
def test_an_edit_has_no_preview_and_so_meets_a_rule_on_previews(file, when):
    policy = config.parse(PEOPLE + RULES.replace("preview.rows > 1000", when), file).policy
    action = Action("execute_sql", {"sql": "a"}, ("approve", "edit"), preview=Preview("", rows=1))
    review = Review("id", "thread", "dba", datetime.now(UTC), "actions", (action,))
    edit = ballots.resolve(review, Choice((Edit(sql="b"),)))

    edited = ballots.review_as_shown(
        ballots.ballot_of(review).cast(Vote("a", None, policy.people[0].key), edit, named=True), []
    )

    assert [need.rule.number for need in policy.standing(review).needs] == [0]
    assert [(n.rule.number, n.missing) for n in policy.standing(edited).needs] == [(1, 1)]


def test_adding_a_user_keeps_the_file_and_stores_only_a_hash(file):
    file.write_text(f"# 规则\n{RULES}", "utf-8-sig", newline="\r\n")

    token = signoff("user", "add", "li.wei", "--role", "dba")[1].split()[-1]

    assert f"# 规则\n{RULES}".replace("\n", "\r\n") in file.read_bytes().decode()
    assert token not in file.read_text("utf-8")
    assert config.load().tokens[hashlib.sha256(token.encode()).hexdigest()].name == "li.wei"
    assert "is a user already" in signoff("user", "add", " LI.WEI")[1]
    assert signoff("user", "remove", "nobody")[0] == signoff("user", "add", "a\u202e")[0] == 2


def test_no_user_is_added_to_a_file_that_check_would_refuse_and_any_is_removed(file):
    file.write_text(PEOPLE + RULES)
    code, said = signoff("user", "add", "c", "--role", "reveiwer")
    assert (code, "Did you mean reviewer?" in said, file.read_text()) == (2, True, PEOPLE + RULES)

    file.write_text(PEOPLE + RULES + RULES)
    code, said = signoff("user", "remove", "a")
    assert (code, "refuses every request" in said) == (0, True)
    assert signoff("user", "list") == (0, "b dba")


def test_two_roles_with_like_names_can_be_filled_and_emptied_one_at_a_time(file):
    file.write_text("".join(f'[[rule]]\ntool = "{r}"\nroles = "pay-{r}"\n' for r in ("eu", "us")))

    steps = ["user add a --role pay-eu", "user add b --role pay-us", "user remove a", "check"]

    assert [signoff(*step.split())[0] for step in steps] == [0] * 4


def test_users_added_at_the_same_moment_are_all_kept():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: users.add(Path("signoff.toml"), f"u{n}", []), range(16)))

    assert len(json.loads(signoff("user", "list", "--json")[1])) == 16


@pytest.mark.parametrize(
    ("when", "advice"),
    [
        ("preview.kind == 'delete'", "'DELETE'"),
        ("preview.kind.contains('Delete')", "'DELETE'"),
        ("preview.kind in ['drop', 'DELETE']", "['DROP', 'DELETE']"),
        ("args.a == 'B' && 'Logs' in preview.tables", "'logs'"),
        ("preview.tables.exists(t, t == 'Logs')", "'logs'"),
        ("'Carol' == requester", "'carol'"),
    ],
)
def test_a_condition_that_its_letter_case_would_never_let_match_is_refused(when, advice):
    with pytest.raises(Invalid, match=f"so write {re.escape(advice)}"):
        conditions.compiled(when)


def test_check_names_a_langgraph_json_that_it_cannot_read(tmp_path):
    (tmp_path / "langgraph.json").write_text('{"graphs": {}，"a": 1}', "utf-8")
    code, said = signoff("check")
    assert (code, "half-width" in said) == (2, True)


@pytest.mark.parametrize(
    ("when", "args", "result"),
    [
        ("args.account == 42", {"account": "42"}, None),
        ("42 != args.to.account", {"to": {"account": " 42.0"}}, None),
        ("args.account in [7, 42]", {"account": "42"}, None),
        ("args.force == true", {"force": "yes"}, None),
        ("args.account == 42", {"account": "43"}, False),
        ("args.account == 42", {"account": "none"}, False),
        ("args.account == 42 || args.account == '42'", {"account": "42"}, True),
        ("args.zip == '10115' && args.n == 1", {"zip": "10115", "n": 1}, True),
        ("preview.kind != null && preview.rows > 1.5", {}, True),
    ],
)
def test_a_number_in_quotes_slips_past_no_condition(when, args, result):
    facts = {"args": args, "preview": {"kind": "DELETE", "rows": 2}}
    if result is None:
        with pytest.raises(Invalid, match="is a text where a number"):
            conditions.holds(when, facts)
    else:
        assert conditions.holds(when, facts) is result


CIRCUMSTANCES = """
[users.a]
attributes = { team = "ops" }
[[rule]]
when = "context.env == 'live' && metadata['shop'] == 'n' && attributes.team == 'ops' && agent=='x'"
deny = "Not there."
"""


def test_an_example_has_a_context_metadata_attributes_and_a_subagent(file):
    file.write_text(CIRCUMSTANCES)
    example = ["--tool", "t", "--requester", "a", "--agent", "x", "--metadata", '{"shop": "n"}']

    denied, other = (
        signoff("check", *example, "--explain", "--context", json.dumps({"env": env}))[1]
        for env in ("live", "test")
    )

    assert "governed by rule 1: denied" in denied
    assert "context.env is 'test', metadata.shop is 'n', attributes.team is 'ops', agent" in other


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ('[[rule]]\ndeny = "No."\napprovals = 0', "approvals would do nothing"),
        ("[[rule]]\ndeny = true", "deny must be text"),
        ("[[rule]]\nwhen = \"context.project_key == 'a'\"", "taken for a secret"),
        (f"{PEOPLE}[[rule]]\nwhen = \"attributes['teem'] == 'a'\"", "no user has teem"),
        (f'{PEOPLE}[[rule]]\nroles = ["middleware"]', "cannot vote"),
        ('[users.a]\nroles = ["middleware", "reviewer"]', "goes with no other"),
    ],
)
def test_a_rule_that_would_not_deny_or_match_as_it_seems_to_is_a_mistake(file, typed, told):
    file.write_text(typed)

    code, said = signoff("check")

    assert (code, told in said) == (2, True)
