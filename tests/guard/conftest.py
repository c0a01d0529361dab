import pytest

from tests.support import foreign


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Graphs that import nothing of ours, with sign-in and the gate in `langgraph.json`."""
    folder = tmp_path_factory.mktemp("guarded")
    with foreign.server(folder, **foreign.GUARDED) as running:
        yield running
