"""A filtered or searched page of the API, from a huge queue and from one of 1,000."""

import asyncio
import contextlib
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx
import sqlalchemy as sa

from benchmarks import table
from signoff import Action, Review, config
from signoff.ledger import reviews, schema
from signoff.ledger.database import Ledger, Transaction
from signoff.service.review_labels import build_queued_review
from tests.support import programs, stack, team, world

ROUNDS, PAGE, FEW = 21, 25, 1000
SIZES = {"SQLite": 100_000, "Postgres": 1_000_000}
RULES = '[[rule]]\ntool = "wipe"\nroles = ["dba"]\n'
WORDS = ["meeting", "invoice", "refund", "report", "contract", "delivery"]
WORDS += ["会议邀请", "季度报告", "退款申请", "合同审批"]
# The rare ones are in the 25 newest reviews alone, where reading in order would find them last.
QUERIES: dict[str, dict[str, Any]] = {
    "a common tool": {"tool": "tool3"},
    "a rare tool": {"tool": "wipe"},
    "a few for me": {"for_me": True},
    "part of a common word": {"q": "nvoic"},
    "part of a word in one of 40": {"q": "verdu"},
    "part of a word in one of 330": {"q": "ispute"},
    "part of a rare word": {"q": "anziba"},
    "two rare letters": {"q": "zq"},
    "common Chinese": {"q": "退款"},
    "rare Chinese": {"q": "仲裁"},
    "a tool and a word": {"tool": "tool3", "q": "report"},
    "a common word and a rare one": {"q": "example zanzibar"},
}


def review_of(n: int) -> Review:
    chance, rare = random.Random(n), n >= FEW - PAGE
    words = chance.sample(WORDS, 4) + ["zanzibar zq 仲裁 disputed"] * rare
    words += ["overdue"] * (n % 39 == 0) + ["disputed"] * (n % 330 == 0)
    args = {"to": f"person{n}@example.com", "subject": " ".join(words)}
    action = Action("wipe" if rare else f"tool{n % 10}", args, ("approve", "reject"))
    since = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=3000 * rare, microseconds=n)
    thread = str(uuid.uuid4())
    return Review(f"{thread}.{'0' * 16}", thread, f"graph{n % 3}", since, "actions", (action,))


def multiply(tx: Transaction, size: int) -> None:
    """Copy the common ones in the database. Through the service it would take an hour."""
    more = f"SELECT n + 1 FROM c WHERE n < {size // (FEW - PAGE)}"
    copies = f"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL {more})"
    newest = tx.run(sa.select(sa.func.min(schema.queue.c.position))).scalar_one() + FEW
    changed = dict.fromkeys(("id", "origin", "key", "thread_id"), "CAST(n AS text) || {}")
    changed |= dict.fromkeys(("position", "rowid"), f"{{}} + n * {FEW}")
    for name, columns, common in (
        ("reviews", schema.reviews.c.keys(), "review NOT LIKE '%zanzibar%'"),
        ("queue", schema.queue.c.keys(), f"position < {newest}"),
        ("queue_terms", ["rowid", "terms"], f"rowid < {newest}"),
    ):
        values = ", ".join(changed.get(column, "{}").format(column) for column in columns)
        named, source = ", ".join(f"{c} AS {c}" for c in columns), f"signoff_{name} WHERE {common}"
        tx.run(sa.text(f"CREATE TEMP TABLE {name} AS SELECT {named} FROM {source}"))
        insert = f"INSERT INTO signoff_{name} ({', '.join(columns)})"
        tx.run(sa.text(f"{copies} {insert} SELECT {values} FROM c CROSS JOIN {name}"))


async def fill(where: Path | str, rules: Path, size: int) -> None:
    policy = config.load(rules).policy
    rows = [
        build_queued_review(review_of(n), policy, governed=True, forked=False) for n in range(FEW)
    ]

    def write(tx: Transaction) -> None:
        for row in rows:
            reviews.put(tx, row)
        if size > FEW:
            if not tx.is_sqlite:  # it is far quicker to build than to keep up
                index = "signoff_queue_terms_terms_idx"
                made = tx.run(sa.text(f"SELECT pg_get_indexdef('{index}'::regclass)")).scalar_one()
                tx.run(sa.text(f"DROP INDEX {index}"))
            multiply(tx, size)
            if not tx.is_sqlite:
                tx.run(sa.text(made))
        if not tx.is_sqlite:  # as Postgres would by itself, in a while
            tx.run(sa.text("ANALYZE"))

    ledger = await Ledger(where).open()
    await ledger.write(write)
    await ledger.close()


@contextlib.contextmanager
def api_with(size: int, postgres: Any) -> Iterator[httpx.Client]:
    with tempfile.TemporaryDirectory() as name:
        folder = team.Team(Path(name), "").configure(RULES).folder
        where = world.new_database(postgres) if postgres else folder / "ledger.db"
        asyncio.run(fill(where, folder / "signoff.toml", size))
        address, headers = (
            where if postgres else f"sqlite:///{where}",
            {"authorization": f"Bearer {team.token('dba')}"},
        )
        with (
            team.server(folder, rules=RULES, SIGNOFF_LEDGER_URL=address) as server,
            stack.http(f"{server.url}/signoff/v1", headers=headers) as api,
        ):
            yield api


def milliseconds(api: httpx.Client, query: dict[str, Any]) -> float:
    began = time.perf_counter()
    found = api.get("/reviews", params=query | {"limit": PAGE}).raise_for_status().json()
    assert len(found["items"]) == PAGE, query
    return (time.perf_counter() - began) * 1000


def compare(database: str, postgres: Any = None) -> None:
    size, times = SIZES[database], {}
    with api_with(FEW, postgres) as small, api_with(size, postgres) as large:
        for name, query in QUERIES.items():
            rounds = [[milliseconds(api, query) for api in (small, large)] for _ in range(ROUNDS)]
            times[name] = few, many = [*map(statistics.median, zip(*rounds, strict=True))]
            print(f"{database}, {name}: {few:.1f} ms, {many:.1f} ms", file=sys.stderr)
    worst = max(times, key=lambda name: times[name][1] / times[name][0])
    what = f"{database}: a page from {size:,} waiting, worst of {len(times)} queries ({worst})"
    table.ratio(what, f"From {FEW:,}", *times[worst], 2)


if __name__ == "__main__":
    if "Postgres" not in sys.argv:
        compare("SQLite")
    if "SQLite" not in sys.argv:
        with world.postgres_server(programs.postgres()) as running:
            compare("Postgres", running)
