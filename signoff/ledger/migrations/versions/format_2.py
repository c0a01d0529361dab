"""The first ledger. Format 1 had no tables: `service/upgrade.py` imports it."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision, down_revision = "2", None

_TYPES: dict[str, Any] = {
    "text": sa.Text(),
    "number": sa.BigInteger().with_variant(sa.Integer, "sqlite"),
    "time": sa.Double(),
    "bytes": sa.LargeBinary(),
}
# For each table: its key, its other columns, and those that are indexed.
_TABLES = {
    "head": ("seq:number", "hash change:number", ""),
    "events": (
        "seq:number",
        "type at thread_id review_id entry:number content salt digest hash",
        "entry",
    ),
    "reviews": (
        "id",
        "origin thread_id since review outcome entry:number results approved",
        "thread_id",
    ),
    "queue": (
        "position:number",
        "id origin key thread_id graph tools entry text labels deadline:time due:time policy",
        "key thread_id due policy",
    ),
    "votes": ("origin", "thread_id ballot", "thread_id"),
    "threads": (
        "thread_id",
        "version status graph trouble doubt alarm troubled:time change:number decided:number "
        "delivered:number changed_at:time",
        "version status troubled change",
    ),
    "requesters": ("name thread_id", "after:number", "thread_id"),
    "shown": ("thread_id name mark", "", ""),
    "deliveries": ("thread_id", "id holder until:time plan step progress:bytes", ""),
    "runs": ("run_id", "thread_id awaited", ""),
    "calls": ("thread_id key", "state entry:number", ""),
    "grants": ("id", "thread_id until:time giver content", "thread_id until giver"),
    "comments": ("entry:number", "thread_id origin author content", "thread_id author"),
    "webhooks": ("id", "after:number failing_since:time error", ""),
    "cards": ("origin channel", "thread_id message shown due:time", "thread_id due"),
    "clicks": ("id", "at:time due:time content", "due"),
    "outbox": ("address mark", "origin due:time notice", "origin due"),
    "replies": ("key", "request entry:number result at:time", ""),
    "leases": ("name", "holder until:time", ""),
    "facts": ("name", "value", ""),
}


def upgrade() -> None:
    for name, (key, others, indexed) in _TABLES.items():
        table, columns = f"signoff_{name}", list[sa.Column[Any]]()
        for typed in f"{key} {others}".split():
            column, _, kind = typed.partition(":")
            is_key = typed in key.split()
            columns.append(
                sa.Column(column, _TYPES[kind or "text"], primary_key=is_key, autoincrement=False)
            )
        op.create_table(table, *columns)
        for column in indexed.split():
            op.create_index(f"ix_{table}_{column}", table, [column])
    op.create_index("ix_signoff_events_thread", "signoff_events", ["thread_id", "seq"])
    op.execute("CREATE INDEX ix_signoff_events_kept ON signoff_events (at) WHERE salt IS NOT NULL")
    op.execute("INSERT INTO signoff_head VALUES (0, '', 0)")
    for table in ("signoff_queue_terms", "signoff_trail_terms"):
        if op.get_bind().dialect.name == "sqlite":
            op.execute(f"CREATE VIRTUAL TABLE {table} USING fts5(terms, detail=none, columnsize=0)")
        else:
            op.execute(f"CREATE TABLE {table} (rowid bigint PRIMARY KEY, terms tsvector)")
            op.execute(f"CREATE INDEX ON {table} USING gin (terms) WITH (fastupdate=off)")
