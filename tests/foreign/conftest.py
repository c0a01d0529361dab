import pytest

from tests.conftest import emptied
from tests.support import foreign


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    with foreign.server(tmp_path_factory.mktemp("stock")) as running:
        yield running


@pytest.fixture
def server(stock):
    """In this folder, `desk` and `sdk` talk to a server on which nothing of ours is loaded."""
    return emptied(stock)
