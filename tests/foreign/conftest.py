import pytest

from tests.conftest import emptied


@pytest.fixture
def server(stock):
    """In this folder, `desk` and `sdk` talk to a server on which nothing of ours is loaded."""
    return emptied(stock)
