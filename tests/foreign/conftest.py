import pytest

from tests.conftest import emptied


@pytest.fixture(params=["stock", "aegra"])
def server(request):
    """In this folder, `desk` and `sdk` talk to each kind of server, with no guard on it."""
    return emptied(request.getfixturevalue(request.param))
