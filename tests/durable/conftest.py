import pytest

from tests.support import world


@pytest.fixture(params=["sqlite", "postgres"])
def state_url(request):
    wanted = request.param == "postgres"
    return world.new_database(request.getfixturevalue("postgres")) if wanted else ""
