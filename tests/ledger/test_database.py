"""Opening a ledger, and its transactions."""

import asyncio

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from signoff.errors import SignoffError, Unsaved
from signoff.ledger import events, leases, schema
from signoff.ledger.database import Ledger


async def test_the_migrations_make_the_tables_that_the_code_uses(ledger):
    def differences(tx):
        ours = {
            "include_name": lambda name, kind, _: kind != "table" or name in schema.metadata.tables
        }
        return compare_metadata(
            MigrationContext.configure(tx.connection, opts=ours), schema.metadata
        )

    assert await ledger.read(differences) == []


async def test_processes_that_open_and_write_at_once_make_one_chain(where):
    ledgers = await asyncio.gather(*(Ledger(where).open() for _ in range(4)))

    writes = (each.write(events.append, "test", {"n": n}) for each in ledgers for n in range(10))
    numbers = await asyncio.gather(*writes)

    verified = await ledgers[0].read(events.verify, "")
    await asyncio.gather(*(each.close() for each in ledgers))
    assert (sorted(numbers), verified.events, verified.problem) == (list(range(1, 41)), 40, "")


async def test_a_write_that_fails_leaves_nothing(ledger):
    def fail(tx):
        events.append(tx, "test", {})
        raise ValueError

    with pytest.raises(ValueError):  # noqa: PT011
        await ledger.write(fail)

    assert await ledger.read(events.after, 0, "", None, 10) == []
    assert await ledger.write(events.append, "test", {"any": "\0 \ud800"}) == 1


async def test_a_newer_format_is_refused_by_name(ledger, where):
    newer = sa.text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '37'")
    await ledger.write(lambda tx: tx.run(newer))

    with pytest.raises(SignoffError, match="in format 37, which only a newer Signoff"):
        await Ledger(where).open()


async def test_a_lease_has_one_holder_until_it_runs_out(ledger):
    async def take(holder, seconds):
        return await ledger.write(leases.take, "job", holder, seconds)

    taken = [await take(*each) for each in [("a", 60), ("b", 60), ("a", -1), ("b", 60), ("a", 60)]]

    assert taken == [True, False, True, True, False]


@pytest.mark.parametrize(
    "broken", ["postgresql://u:secret@127.0.0.1:9/d", "postgresql://u:secret%@/d"]
)
async def test_a_database_that_cannot_be_reached_is_named_without_its_password(broken, caplog):
    with pytest.raises(Unsaved, match="The ledger .* cannot be used") as raised:
        await Ledger(broken).open()

    assert "secret" not in f"{raised.value} {caplog.text}"


async def test_only_its_owner_can_read_a_new_file(tmp_path):
    await (await Ledger(file := tmp_path / "new/ledger.db").open()).close()

    assert [path.stat().st_mode & 0o777 for path in (file.parent, file)] == [0o700, 0o600]
