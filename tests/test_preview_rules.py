"""Rules on a preview's `kind` and `tables`: no way of writing a statement gets past one."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from graphs.tools.records import preview_deletion
from graphs.tools.sql import execute
from graphs.tools.sql_preview import preview_sql
from signoff import Action, Review, config
from signoff.reviews import Preview
from signoff.reviews.preview import entry, find
from signoff.rules.conditions import preview_variables

CUSTOMERS, DELETES = "'customers' in preview.tables", "preview.kind == 'DELETE'"
SCHEMA = (
    "CREATE TABLE archive AS SELECT * FROM customers",
    "CREATE TABLE regions (id INTEGER PRIMARY KEY)",
    "CREATE TABLE shops (id INTEGER PRIMARY KEY, region INTEGER REFERENCES regions"
    " ON DELETE CASCADE)",
    "CREATE TABLE tills (shop INTEGER REFERENCES shops ON DELETE SET NULL)",
    "CREATE VIEW clients AS SELECT * FROM customers",
)
GONE = "WITH gone AS (DELETE FROM customers RETURNING *)"
# Each statement's kinds and tables. None is for what cannot be told.
BOTH = {
    "INSERT INTO archive SELECT * FROM customers": ("INSERT", "archive"),
    "INSERT INTO logs (id) VALUES (1) ON CONFLICT DO NOTHING": ("INSERT", "logs"),
    "INSERT INTO logs (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET level = 'X'": (
        "INSERT, UPDATE",
        "logs",
    ),
    "DELETE FROM regions": ("DELETE, UPDATE", "regions shops tills"),
    "UPDATE regions SET id = 2": ("UPDATE", "regions"),
    "SELECT 1; DELETE FROM Customers": ("SELECT, DELETE", "customers"),
    "SELECT 1": ("SELECT", ""),
    "WITH logs AS (SELECT * FROM logs), a AS (SELECT 1) SELECT * FROM a": ("SELECT", "logs"),
    "SELECT * FROM clients": ("SELECT", None),
    "ALTER TABLE customers DROP COLUMN city": ("ALTER", "customers"),
    "CREATE INDEX levels ON logs (level)": ("CREATE", "logs"),
    "DELETE FROM logs WHERE nope = 1": (None, None),
    "EXPLAIN ANALYZE DELETE FROM customers": (None, None),
    "DELETE FROM logs; ANALYZE": (None, None),
    "ALTER TABLE shops RENAME TO stores; DELETE FROM regions": (None, None),
}
ONLY = {
    "sqlite": {
        "REPLACE INTO customers (id) VALUES (1)": ("REPLACE, INSERT, DELETE", "customers"),
        "INSERT OR REPLACE INTO shops VALUES (1, 1)": ("INSERT, DELETE, UPDATE", "shops tills"),
        "UPDATE OR REPLACE logs SET id = 1": ("UPDATE, DELETE", "logs"),
        "DELETE FROM clients": (None, None),
        "DROP TABLE shops": ("DROP, UPDATE", "shops tills"),
        "WITH a AS (SELECT 1) REPLACE INTO customers (id) SELECT * FROM a": (None, None),
    },
    "postgresql": {
        f"{GONE} INSERT INTO archive SELECT * FROM gone": ("INSERT, DELETE", "archive customers"),
        f"{GONE} SELECT * FROM gone": ("DELETE", "customers"),
        f"CREATE TABLE kept AS {GONE} SELECT * FROM gone": ("CREATE, DELETE", "kept customers"),
        "MERGE INTO customers c USING logs l ON c.id = l.id WHEN MATCHED THEN DELETE"
        " WHEN NOT MATCHED THEN INSERT (id) VALUES (l.id)": ("MERGE, DELETE, INSERT", "customers"),
        "DELETE FROM clients": ("DELETE", "clients customers"),
        "SELECT wipe()": (None, None),
        "SELECT peek()": ("SELECT", None),
        "SELECT table_to_xml('customers', true, true, '')": ("SELECT", None),
        "SELECT pg_total_relation_size(oid) FROM pg_class": ("SELECT", "pg_class"),
        "DELETE FROM old_contacts": ("DELETE", "old_contacts contacts"),
        "INSERT INTO logs (id) VALUES (wipe())": (None, None),
        "INSERT INTO traps (id) VALUES (1)": (None, None),
        "DO $$ BEGIN DELETE FROM customers; END $$": (None, None),
        "CALL anything()": (None, None),
        "DROP SCHEMA public CASCADE": (None, None),
        "TRUNCATE regions CASCADE": (None, None),
    },
}


def preview(query):
    return preview_sql({"query": query})


def needs(shown, when, keys='roles = ["dba"]\napprovals = 2'):
    """The numbers of the rules that govern a call, 0 for the default, after storing its preview."""
    text = f'[users.a]\n[[rule]]\nwhen = "{when}"\n{keys}'
    stored = shown if isinstance(shown, dict) else entry("t", {}, shown)
    action = Action("t", {}, ("approve",), preview=find([stored], "t", {}))
    review = Review("id", "thread", "dba", datetime.now(UTC), "actions", (action,))
    standing = config.parse(text, Path()).policy.standing(review)
    return ["broken" if need.error else need.rule.number for need in standing.needs]


def test_rules_are_told_every_write_or_else_nothing(any_database):
    any_database.run(*SCHEMA)
    if any_database.kind == "postgresql":
        any_database.run(
            "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM customers; SELECT 99'",
            "CREATE FUNCTION peek() RETURNS text STABLE LANGUAGE sql"
            " AS 'SELECT name FROM customers'",
            "CREATE TABLE traps (id INTEGER, n INTEGER DEFAULT wipe())",
            "CREATE TABLE old_contacts () INHERITS (contacts)",
        )
    expected, told = BOTH | ONLY[any_database.kind], {}

    for query, (kinds, tables) in expected.items():
        facts = preview_variables(shown := preview(query))
        told[query] = (facts.get("kind"), " ".join(facts["tables"]) if "tables" in facts else None)
        governs = 1 if tables is None or "customers" in tables else 0
        assert needs(shown, CUSTOMERS) == [governs], query
        assert needs(shown, f"has(preview.tables) && {CUSTOMERS}") == [governs], query
        assert needs(shown, DELETES) == [1 if kinds is None or "DELETE" in kinds else 0], query

    assert told == expected
    deletion = preview_variables(preview_deletion({"table": "regions", "record_id": 1}))
    assert deletion["tables"] == ["regions", "shops", "tills"]


@pytest.mark.parametrize("any_database", ["sqlite"], indirect=True)
def test_a_table_that_replaces_on_conflict_is_warned_of_and_counts_as_a_delete(any_database):
    any_database.run(
        "CREATE TABLE seats (id INTEGER UNIQUE ON CONFLICT /* sic */ replace, who TEXT)",
        "CREATE TABLE meals (seat INTEGER REFERENCES seats (id) ON DELETE CASCADE)",
        "INSERT INTO seats VALUES (1, 'Li'), (2, 'Wang')",
    )
    for query in ("INSERT INTO seats VALUES (1, 'Zhang')", "UPDATE seats SET id = 1 WHERE id = 2"):
        shown = preview(query)
        assert "Rows that conflict may be skipped, or change existing ones." in shown.warnings
        assert needs(shown, f"{DELETES} && 'meals' in preview.tables") == [1]
        execute(query, shown.parts)

    assert any_database.run("SELECT * FROM seats") == [(1, "Wang")]
    assert needs(preview("INSERT OR ABORT INTO seats VALUES (1, 'Li')"), DELETES) == [0]


ONE_DBA, NOBODY = 'roles = ["dba"]', "approvals = 0"
MIXED = Preview("", kind="SELECT, DELETE", tables=("logs",))


@pytest.mark.parametrize(
    ("shown", "when", "keys", "governing"),
    [
        (MIXED, DELETES, ONE_DBA, [1, 0]),
        (MIXED, "preview.kind.contains('DELETE')", ONE_DBA, [1]),
        (MIXED, "preview.kind != 'DELETE'", ONE_DBA, [1, 0]),
        (MIXED, "preview.kind == 'UPDATE'", ONE_DBA, [0]),
        (MIXED, "preview.kind == 'SELECT'", NOBODY, [0]),
        (MIXED, "preview.kind.contains('SELECT')", NOBODY, [0]),
        (MIXED, "preview.kind != 'DELETE'", NOBODY, [0]),
        (MIXED, "preview.kind != 'DROP'", NOBODY, [1]),
        (Preview("", kind="delete", tables=("Customers",)), f"{CUSTOMERS} && {DELETES}", "", [1]),
        (Preview("", rows=1), CUSTOMERS, ONE_DBA, [1, 0]),
        (Preview("", rows=1), f"has(preview.tables) && {CUSTOMERS}", ONE_DBA, [0]),
        (Preview("", rows=1), f"!({CUSTOMERS})", NOBODY, [0]),
        (Preview("", rows=1), f"preview.rows > 1 && {CUSTOMERS}", ONE_DBA, [0]),
        (Preview.unavailable("", tables=("logs",)), f"!({CUSTOMERS})", NOBODY, [0]),
        (Preview.unavailable(""), f"!has(preview.tables) || {CUSTOMERS}", ONE_DBA, [1]),
        (Preview.unavailable(""), f"preview.rows > 1 || {CUSTOMERS}", ONE_DBA, ["broken"]),
    ],
)
def test_a_rule_that_may_match_is_met_as_well_and_never_approves(shown, when, keys, governing):
    assert needs(shown, when, keys) == governing


@pytest.mark.parametrize(
    ("fields", "governing"),
    [
        ({"parts": [None], "summary": "No preview: it changes data from within a query."}, [1]),
        ({"parts": [1]}, [1]),
        ({"warnings": ["Foreign keys may carry the change into: customers."]}, [1]),
        ({}, [0]),
    ],
)
def test_a_stored_preview_that_does_not_say_how_far_it_reaches_may_reach_anywhere(
    fields, governing
):
    empty = {key: [] for key in ("warnings", "sample", "after", "parts")}
    stored = {"summary": "", "rows": 1, "kind": "INSERT", "tables": ["archive"], **empty, **fields}

    assert needs({"format": 1, "name": "t", "args": {}, "preview": stored}, CUSTOMERS) == governing
