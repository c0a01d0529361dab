import pytest

from tests.support import foreign


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Graphs that import nothing of ours, with the guard's one entry in `langgraph.json`."""
    folder = tmp_path_factory.mktemp("guarded")
    with foreign.server(folder, auth={"path": "signoff.guard:auth"}) as running:
        yield running
