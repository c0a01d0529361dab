import pytest

from signoff.ledger.database import Ledger
from tests.support import world


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def where(request, tmp_path):
    """A new database of each kind."""
    if request.param == "sqlite":
        return tmp_path / "数据 100%" / "ledger.db"
    return world.new_database(request.getfixturevalue("postgres"))


@pytest.fixture
async def ledger(where):
    opened = await Ledger(where).open()
    yield opened
    await opened.close()
