import pytest

from tests.support import foreign
from tests.support.team import clients


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Graphs that import nothing of ours, with the guard's one entry in `langgraph.json`."""
    folder = tmp_path_factory.mktemp("guarded")
    with foreign.server(folder, auth={"path": "signoff.guard:auth"}) as running:
        yield running


@pytest.fixture
async def people(team):
    async with clients(team) as both:
        yield both


@pytest.fixture
def desks(people):
    return people[0]


@pytest.fixture
def sdks(people):
    return people[1]
