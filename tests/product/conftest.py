"""A product with its own auth and CORS, under `signoff up`. Its files name nothing of ours."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import foreign, stack, web
from tests.support.team import Team

TWO_OF_FINANCE = '[[rule]]\nroles = ["finance"]\napprovals = 2\n'


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    """It starts with no rules. `site` is its chat app's origin, which serves `site.page`."""
    folder, site = tmp_path_factory.mktemp("product"), SimpleNamespace(page=b"")

    def show(request):
        request.start(200, "text/html; charset=utf-8")
        request.wfile.write(site.page)

    shutil.copy(Path(__file__).with_name("their_auth.py"), folder)
    with web.serve(show) as site.url:
        cors = {"allow_origins": [site.url], "allow_methods": ["*"], "allow_headers": ["*"]}
        cors["expose_headers"] = ["content-location"]
        foreign.project(folder, auth={"path": "./their_auth.py:auth"}, http={"cors": cors})
        with stack.up(folder, "--no-console") as running:
            team = Team(folder, running.url)
            team.site, team.from_before = site, team.paused("batched", foreign.script(1), "carol")
            yield team


@pytest.fixture
def team(product):
    return product.configure(TWO_OF_FINANCE, roles={})
