"""Rules that would not hold stop the start, and `signoff check` says what to add."""

import json
from pathlib import Path

import pytest

from signoff import Invalid, config
from signoff.ledger.database import Ledger
from signoff.rules import Person, Policy
from signoff.service import policy_changes
from signoff.service.context import Service
from tests.product.conftest import TWO_OF_FINANCE
from tests.support import foreign, stack

THEIRS, USER = {"auth": {"path": "./auth.py:auth"}}, '[users.a]\nroles = ["finance"]\n'
OWN_APP = {"http": {"app": "./app.py:app"}}
# `langgraph.json`, any other files, and what `signoff check` then exits with and says.
DEPLOYMENTS = {
    "own auth alone": (THEIRS, {}, 2, "signoff.server:app"),
    "own auth and the gate": (THEIRS | {"http": foreign.GATE}, {}, 0, "team mode"),
    "an app without the gate": (THEIRS | OWN_APP, {"app.py": ""}, 2, "mount(app)"),
    "an app with it": (THEIRS | OWN_APP, {"app.py": "import signoff.server"}, 0, "sound"),
    "the gate alone": ({"http": foreign.GATE}, {}, 2, "signoff.guard:auth"),
    "neither": ({}, {}, 0, "Only `signoff up` and `signoff gateway`"),
    "left out of a build": (foreign.GUARDED, {".gitignore": "*.toml\r\n"}, 0, "deploy no rules"),
}


@pytest.mark.parametrize(
    ("given", "files", "status", "said"), DEPLOYMENTS.values(), ids=DEPLOYMENTS
)
def test_check_says_whether_the_rules_would_hold(tmp_path, given, files, status, said):
    files = files | {"langgraph.json": json.dumps({"graphs": {}} | given)}
    for name, text in (files | {"signoff.toml": USER + TWO_OF_FINANCE}).items():
        (tmp_path / name).write_text(text)

    done = stack.cli("check", cwd=tmp_path)

    assert (done.returncode, said in " ".join((done.stdout + done.stderr).split())) == (
        status,
        True,
    )
    assert stack.cli("check", cwd=tmp_path, SIGNOFF_BEHIND_GATEWAY="true").returncode == 0


OF_ACME = '[users.a]\nattributes = { org_id = "acme" }\n'
TENANTS = {
    'tenant = "org_id"': "tenant needs people",
    f'tenant = "org"\n{OF_ACME}': "no user has org",
    f'{OF_ACME}tenant = "org_id"': "belongs at the top",
    f'tenant = "org_id"\n{OF_ACME}[[rule]]\nnotify = "json://localhost"': "every tenant's",
    f'tenant = "org_id"\n{OF_ACME}[[rule]]\nwhen = "attributes.org == \'a\'"': "no user has org.",
}


@pytest.mark.parametrize(("text", "said"), TENANTS.items(), ids=TENANTS.values())
def test_a_tenant_that_would_keep_nobody_apart_is_a_mistake(tmp_path, text, said):
    (file := tmp_path / "signoff.toml").write_text(text)

    with pytest.raises(Invalid, match=said):
        config.load(file)


@pytest.mark.slow
def test_a_server_that_loads_our_middleware_without_the_gate_does_not_start(tmp_path):
    (tmp_path / "signoff.toml").write_text(USER)
    (tmp_path / "mine.py").write_text("import signoff.middleware\nfrom theirs import batched\n")

    with (
        pytest.raises(AssertionError, match="Nothing in this server holds the rules"),
        foreign.server(tmp_path, graphs={"mine": "mine:batched"}),
    ):
        pass


@pytest.mark.parametrize(
    "team",
    [
        Policy(team=True, people=(Person("a"),)),
        Policy(team=True, oidc=True),
        Policy(team=True, own_auth=True),
    ],
)
async def test_a_ledger_remembers_that_it_is_a_team_s(tmp_path, team):
    async def policy():
        return now

    service, now = Service(await Ledger(tmp_path / "db").open(), None, True, policy), Policy()
    for now in (Policy(), team):  # noqa: B007 - `policy` reads it
        await policy_changes.refuse_lost_users(service)
        await policy_changes.load_and_record(service)
    now = Policy(own_auth=team.own_auth)

    with pytest.raises(Invalid, match="SIGNOFF_OPEN"):
        await policy_changes.refuse_lost_users(service)
    await service.ledger.close()


def test_beside_its_own_auth_a_user_is_added_with_no_token(tmp_path):
    (tmp_path / "langgraph.json").write_text(json.dumps(THEIRS))

    done = stack.cli("user", "add", "frank", "--role", "finance", "--json", cwd=tmp_path)

    assert json.loads(done.stdout) == {"name": "frank", "token": None}
    assert config.load(tmp_path / "signoff.toml").entries["frank"].roles == ("finance",)


@pytest.mark.slow
@pytest.mark.long
def test_a_hosted_server_whose_rules_were_left_out_of_its_build_does_not_start(tmp_path):
    theirs = Path(__file__).with_name("their_auth.py").read_text()
    hosted = 'import os\nos.environ["LANGSMITH_LANGGRAPH_API_VARIANT"] = "cloud"\n'
    (tmp_path / "auth.py").write_text(hosted + theirs)

    with (
        pytest.raises(AssertionError, match="There is no signoff.toml"),
        foreign.server(tmp_path, http=foreign.GATE, **THEIRS),
    ):
        pass
