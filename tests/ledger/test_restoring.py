"""When a ledger is taken for one that was restored from a backup."""

import pytest

from signoff.ledger import events, schema
from signoff.ledger.database import Ledger
from signoff.ledger.head import Head, HeadFile
from signoff.service import restore_check
from signoff.service.context import Service

# What happens to the head's file after two events, whether --restored is given, and the verdict.
CASES = {
    "as it was left": (lambda file, first: None, False, False),
    "the file is a write behind": (lambda file, first: file.write(first), False, False),
    "the database is behind": (lambda file, first: file.write(Head(3, "later")), False, True),
    "it took another way": (lambda file, first: file.write(Head(2, "other")), False, True),
    "the file is gone": (lambda file, first: file.path.unlink(), False, True),
    "the file is damaged": (lambda file, first: file.path.write_text("{"), False, True),
    "it is declared": (lambda file, first: None, True, True),
}


@pytest.mark.parametrize(("happen", "declared", "restored"), CASES.values(), ids=CASES)
async def test_a_restore_is_noticed_once_and_remembered(tmp_path, happen, declared, restored):
    file = HeadFile(tmp_path / "head.json")
    service = Service(await Ledger(tmp_path / "ledger.db", file).open(), None)
    assert await restore_check.check(service, declared=False) is None
    await service.ledger.write(events.append, "test", {})
    first = service.ledger.head
    await service.ledger.write(events.append, "test", {})
    happen(file, first)

    at = await restore_check.check(service, declared=declared)

    assert (bool(at), await restore_check.check(service, declared=False)) == (restored, at)
    await service.ledger.close()


async def test_a_reader_who_was_ahead_of_the_backup_misses_nothing(ledger):
    await ledger.write(events.append, "test", {})

    await restore_check.check(Service(ledger, None), declared=True)

    later = await ledger.read(events.after, 1_000_000, "", None, 10)
    verified, lost = [await ledger.read(events.verify, head) for head in ("", "a lost head")]
    assert [row.type for row in later] == ["ledger.restored"]
    assert (verified.events, verified.problem) == (2, "")
    assert "A backup was restored" in lost.problem
    await ledger.write(lambda tx: tx.delete(schema.events, seq=1))
    assert (await ledger.read(events.verify, "")).problem == "Event 1 was removed."
