"""`signoff up` for a team, on `docs/guides/gate-your-agent.md` and the graphs beside this."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import tests.foreign.graphs
from tests.conftest import emptied
from tests.support import foreign, stack, web
from tests.support.model import KEY, Model
from tests.support.team import Team, token
from tests.test_docs import examples

sys.modules.setdefault("theirs", tests.foreign.graphs)  # its name in a project
GRAPHS = ("gated", "gated_by_hand", "deep", "booking", "with_own_message", "with_one_id")
RULES = """
[[rule]]
tool = "act"
when = "args.n == 666"
deny = "Never that."
[[rule]]
tool = "free"
approvals = 0
[[rule]]
tool = "task"
approvals = 0
"""


def example(folder):
    """The project as the page gives it."""
    for name, language in {"coder.py": "python", "langgraph.json": "json"}.items():
        (folder / name).write_text(examples("guides/gate-your-agent.md", language)[0])
    (folder / "signoff.toml").write_text(examples("guides/gate-your-agent.md", "toml")[0])
    (folder / "workspace").mkdir()
    return folder


def project(folder):
    graphs = json.loads((example(folder) / "langgraph.json").read_text())["graphs"]
    shutil.copy(Path(__file__).with_name("graphs.py"), folder / "ours.py")
    graphs |= {name: f"ours:{name}" for name in GRAPHS}
    graphs |= {name: f"theirs:{name}" for name in ("batched", "static", "boss", "inbox_agent")}
    return foreign.project(folder, graphs=graphs)


@pytest.fixture(scope="session")
def gated(tmp_path_factory):
    team = Team(project(tmp_path_factory.mktemp("gated")), "").configure()
    team.model = Model(stores=True)
    with (
        web.serve(team.model) as provider,
        stack.up(team.folder, "--no-console", OPENAI_API_KEY=KEY, OPENAI_BASE_URL=provider) as up,
    ):
        team.url = up.url
        yield team


@pytest.fixture
def team(gated):
    return emptied(gated.configure(), headers={"authorization": f"Bearer {token('debugger')}"})
