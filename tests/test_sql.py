"""Previews and the DBA's tools, on SQLite and on Postgres."""

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from langchain.tools import ToolException

from graphs.tools.records import preview_deletion, query_data
from graphs.tools.sql import backup_table, execute
from graphs.tools.sql_preview import preview_sql
from signoff.reviews.preview import entry, find
from signoff.rules.conditions import preview_variables
from tests.support import stack, world


def preview(query):
    return preview_sql({"query": query})


def run(query, shown):
    """As the tool does it, with the preview read back from its stored form."""
    shown = find([entry("execute_sql", {}, shown)], "execute_sql", {})
    return execute(query, shown.parts, shown.fingerprints)


on_postgres = pytest.mark.parametrize("any_database", ["postgres"], indirect=True)
on_sqlite = pytest.mark.parametrize("any_database", ["sqlite"], indirect=True)
OTHER_ROWS = "Rolled back.*no longer finds the same rows.*fresh review"


def test_an_update_shows_before_and_after(any_database):
    shown = preview("UPDATE customers AS c SET TIER = upper(c.tier) WHERE city <> 'Beijing'")
    assert (shown.kind, shown.tables, shown.rows, shown.warnings) == (
        "UPDATE",
        ("customers",),
        2,
        (),
    )
    assert (shown.sample[0]["tier"], shown.after[0]) == ("gold", {"tier": "GOLD"})


@pytest.mark.parametrize(
    ("query", "rows", "warning"),
    [
        ("DELETE FROM logs", 16, "No WHERE"),
        ("update logs set level = 'X' -- where id = 1", 16, "No WHERE"),
        ("DROP TABLE temp_data", 5, "DROP"),
        (
            "DELETE FROM logs WHERE id = 1; /* ; */ DELETE FROM contacts WHERE name <> ';';",
            4,
            "Several",
        ),
        ("SELECT 1; DELETE FROM logs WHERE id < 3", 2, "Several"),
        ("INSERT INTO temp_data (id, note) VALUES ('a', '100%'), ('b', ':x')", 2, ""),
        ("INSERT INTO temp_data SELECT email, name FROM contacts", 3, ""),
        (
            "WITH o AS (SELECT 8 AS n) DELETE FROM logs WHERE id < (SELECT n FROM o)",
            7,
            "",
        ),
        ("UPDATE customers SET name = l.level FROM logs AS l WHERE l.id = customers.id", 3, ""),
        ("DELETE FROM logs WHERE id > 2 RETURNING id", 14, ""),
    ],
)
def test_the_count_is_what_then_happens(any_database, query, rows, warning):
    before = any_database.dump()
    shown = preview(query)
    assert shown.rows == rows, shown.summary
    assert [text[: len(warning)] for text in shown.warnings] == [warning] * bool(warning)
    assert shown.sample

    with pytest.raises(ToolException, match=r"Rolled back.*touched \d+ rows"):
        execute(query, [*shown.parts[:-1], shown.parts[-1] - 1])
    assert any_database.dump() == before
    run(query, shown)
    assert any_database.dump() != before


def test_truncate_and_joined_deletes_on_postgres(any_database):
    assert "TRUNCATE removes every row." in preview("TRUNCATE TABLE logs").warnings
    if any_database.kind == "postgresql":
        assert (
            preview("DELETE FROM logs USING contacts c, customers WHERE logs.id <= c.id").rows == 3
        )
        assert preview("TRUNCATE logs, contacts").rows == 19
        with pytest.raises(ToolException, match="touched 19 rows"):
            execute("TRUNCATE logs, contacts", [18])
        assert len(any_database.ids("logs")) == 16


UNCOUNTABLE = [
    "WITH gone AS (DELETE FROM logs RETURNING id) SELECT * FROM gone",
    "SELECT * INTO copied FROM logs",
    "EXPLAIN ANALYZE DELETE FROM logs",
    "ALTER TABLE logs DROP COLUMN level",
    "DELETE FROM logs WHERE lo_create(0) > 0",
    "INSERT OR REPLACE INTO logs (id) VALUES (1)",
    "WITH logs AS (SELECT 1 AS id) DELETE FROM logs",
    "DELETE FORM logs",
]


def test_where_there_can_be_no_preview_it_says_so_and_runs_nothing(any_database):
    before = any_database.dump()
    for query in UNCOUNTABLE:
        shown = preview(query)
        assert (shown.rows, shown.summary[:10]) == (None, "No preview"), query
    assert any_database.dump() == before


def test_a_statement_cannot_commit_past_the_cap(any_database):
    for query in ("DELETE FROM logs; COMMIT", "begin; DELETE FROM logs", "DELETE FROM logs; END"):
        with pytest.raises(ToolException, match="Leave out"):
            execute(query, [1])
    assert len(any_database.ids("logs")) == 16


def test_each_statement_of_several_is_counted_and_capped_on_its_own(any_database):
    query = "CREATE TABLE kept AS SELECT * FROM logs; UPDATE logs SET level = 'X' WHERE id < 9; "
    query += "DELETE FROM customers WHERE tier = 'gold'"
    shown = preview(query)
    assert (shown.rows, shown.parts, shown.sample[0]["tier"]) == (None, (None, 8, 2), "gold")
    assert (
        "3. DELETE on customers would touch 2 rows.\nThe sample is from statement 3."
        in shown.summary
    )

    any_database.run("UPDATE customers SET tier = 'gold'")
    with pytest.raises(ToolException, match="DELETE touched 3 rows.*one statement at a time"):
        execute(query, shown.parts)


def test_the_new_values_are_those_that_are_then_stored(any_database):
    any_database.run(
        "CREATE TABLE sums (id INTEGER PRIMARY KEY, n INTEGER, m INTEGER)",
        "INSERT INTO sums VALUES (1, 20, 0), (900000, 7, 0)",
    )
    query = (
        "UPDATE sums SET n = CAST(n AS numeric) / 3, m = CASE WHEN m IS DISTINCT FROM 1 THEN 2 END"
    )

    shown = preview(query)
    execute(query, shown.parts)

    assert [tuple(row.values()) for row in shown.after] == any_database.run(
        "SELECT n, m FROM sums ORDER BY id"
    )


TO_KNOW = [
    ("EXPLAIN ANALYZE DELETE FROM logs", "No WHERE"),
    ("ALTER TABLE logs DROP COLUMN level CASCADE", "CASCADE reaches"),
    ("UPDATE customers SET name = l.level FROM logs AS l WHERE l.id > 1", "left to chance"),
    ("UPDATE logs SET nope = 1 WHERE id = 1", "no column nope"),
    (
        "INSERT INTO logs (id, level) VALUES (77, DEFAULT), (78, 'nextval')",
        '{"id": "78", "level": "nextval"}',
    ),
    ("INSERT INTO temp_data SELECT 'a' || '', 'a' || ''", '{"id": "a", "note": "a"}'),
    ("DELETE FROM logs WHERE id IN (SELECT id FROM logs ORDER BY random() LIMIT 2)", "Chance"),
    ("UPDATE logs SET level = random()", "Chance"),
]


def test_what_a_reviewer_should_know_is_in_the_short_form(any_database):
    for query, words in TO_KNOW:
        assert words in preview(query).short


def test_new_values_that_a_subquery_gives_are_shown_only_if_they_are_sure(any_database):
    other = preview("UPDATE logs SET level = (SELECT max(name) FROM customers) WHERE id < 3")
    own = preview("UPDATE logs SET level = (SELECT min(level) FROM logs o WHERE o.id < logs.id)")

    assert (len(other.after), other.warnings) == (2, ())
    assert (own.after == (), "already changed" in own.short) == (any_database.kind == "sqlite",) * 2


def test_a_failing_statement_undoes_those_before_it(any_database):
    before = any_database.dump()
    with pytest.raises(ToolException, match="Rolled back.*nowhere"):
        execute("DROP TABLE contacts; DELETE FROM logs; DELETE FROM nowhere", [])
    assert any_database.dump() == before


def test_what_is_shown_as_a_read_cannot_write(any_database):
    assert preview("SELECT count(*) FROM logs").rows == 0
    assert "[16]" in execute("SELECT count(*) FROM logs", [0])
    with pytest.raises(ToolException):
        execute("SELECT lo_create(0)", [0])


def test_cascades_and_triggers_are_pointed_out(any_database):
    any_database.run(
        "CREATE TABLE orders (customer INTEGER REFERENCES customers ON DELETE CASCADE)"
    )
    if any_database.kind == "sqlite":
        execute(
            "CREATE TRIGGER tidy AFTER DELETE ON customers BEGIN DELETE FROM logs; END;"
            " DROP TABLE IF EXISTS x",
            [],
        )
    else:
        execute(
            "CREATE FUNCTION f() RETURNS trigger AS $$ BEGIN DELETE FROM logs; RETURN NULL; END $$"
            " LANGUAGE plpgsql; CREATE TRIGGER tidy AFTER DELETE ON customers EXECUTE FUNCTION f();"
            " DROP TABLE IF EXISTS x",
            [],
        )
    expected = (
        "Triggers may change more: tidy.",
        "Foreign keys may carry the change into: orders.",
    )
    assert preview("DELETE FROM customers WHERE id = 1").warnings == expected
    assert preview_deletion({"table": "customers", "record_id": 1}).warnings == expected
    assert preview_variables(preview("DELETE FROM customers")).keys().isdisjoint({"kind", "tables"})


def test_a_backup_never_overwrites_another(any_database):
    name = "很长的表名" * 4
    any_database.run(f'CREATE TABLE "{name}" AS SELECT id FROM logs')
    copies = []
    for _ in range(3):
        copies.append(re.search(r"new table (\w+)", backup_table.invoke({"table_name": name}))[1])
        any_database.run(f'DELETE FROM "{name}" WHERE id = {len(copies)}')
    assert [len(any_database.ids(f'"{copy}"')) for copy in copies] == [16, 15, 14]


def numbered(database, count, key="id"):
    database.run(
        f"CREATE TABLE many (id INTEGER, word TEXT, old INTEGER, PRIMARY KEY ({key}))",
        "INSERT INTO many WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
        f" WHERE i < {count}) SELECT i, 'w' || i, 1 FROM n",
    )


@pytest.mark.parametrize(("count", "key"), [(20, "id"), (300, "id"), (300, "word, id")])
def test_a_row_that_was_not_previewed_rolls_it_back(any_database, count, key):
    numbered(any_database, count, key)
    query = "DELETE FROM many WHERE old = 1"

    def keep(*ids):
        any_database.run(f"UPDATE many SET old = CASE WHEN id IN {ids} THEN 0 ELSE 1 END")

    keep(1, 5, 6)
    shown = preview(query)
    keep(2, 3, 7)  # as many, with the same sum, and the same sum of squares
    with pytest.raises(ToolException, match=OTHER_ROWS):
        run(query, shown)
    assert len(any_database.ids("many")) == count

    keep(1, 5, 6)
    run(query, shown)
    assert any_database.ids("many") == [1, 5, 6]


@pytest.mark.parametrize("count", [100, 101])
def test_fewer_rows_may_go_only_where_each_key_was_kept(any_database, count):
    numbered(any_database, count)
    shown = preview(query := "DELETE FROM many WHERE old = 1")
    any_database.run("UPDATE many SET old = 0 WHERE id = 7")
    if count == 100:
        assert run(query, shown) == "DELETE done: 99 rows."
    else:
        assert len(shown.fingerprints[0]) < 60
        with pytest.raises(ToolException, match=OTHER_ROWS):
            run(query, shown)


def test_a_stored_preview_with_no_fingerprint_is_held_to_its_count(any_database):
    stored = entry("execute_sql", {}, preview(query := "DELETE FROM logs WHERE level = 'INFO'"))
    for key in ("fingerprints", "indirect_kinds", "indirect_tables", "incomplete"):
        del stored["preview"][key]
    shown = find([stored], "execute_sql", {})
    any_database.run("UPDATE logs SET level = 'INFO' WHERE id = 1")
    with pytest.raises(ToolException, match="touched 6 rows"):
        run(query, shown)
    any_database.run("DELETE FROM logs WHERE id = 3")
    assert run(query, shown) == "DELETE done: 5 rows."


@on_postgres
@pytest.mark.parametrize(
    ("query", "meanwhile", "words"),
    [
        (
            "DELETE FROM logs WHERE level = (SELECT note FROM temp_data WHERE id = 'batch_001')",
            "UPDATE temp_data SET note = 'ERROR'; UPDATE logs SET message = ''",
            "concurrent update",
        ),
        ("SELECT 1; TRUNCATE logs", "INSERT INTO logs (id) VALUES (99)", "touched 17 rows"),
    ],
)
def test_a_change_that_is_committed_during_the_run_is_noticed(
    any_database, query, meanwhile, words
):
    any_database.run("UPDATE temp_data SET note = 'INFO'")
    shown = preview(query)
    with ThreadPoolExecutor() as pool, psycopg.connect(any_database.url) as other:
        other.execute(meanwhile)
        running = pool.submit(run, query, shown)
        stack.eventually(lambda: any_database.run("SELECT 1 FROM pg_locks WHERE NOT granted"))
    with pytest.raises(ToolException, match=f"Rolled back.*{words}"):
        running.result()
    assert len(any_database.ids("logs")) >= 16


@on_postgres
def test_a_timeout_for_locks_is_kept(any_database):
    shown = preview(query := "SET LOCAL lock_timeout = '10ms'; DROP TABLE logs")
    with psycopg.connect(any_database.url) as other:
        other.execute("SELECT * FROM logs")
        with pytest.raises(ToolException, match="lock timeout"):
            run(query, shown)
    assert run(query, shown) == "SET done.\nDROP done: 16 rows."


ODD_VALUES = {
    "sqlite": [
        ("TEXT", "CAST(x'61ff' AS TEXT)", "a\\xff"),
        ("TEXT", "CAST(x'610062' AS TEXT)", "a\\x00b"),
        ("BLOB", "zeroblob(3000000)", None),
    ],
    "postgresql": [
        ("timestamp", "'infinity'", "infinity"),
        ("timestamptz[]", "'{-infinity}'", "['-infinity']"),
        ("date", "'0044-03-15 BC'", "0044-03-15 BC"),
        ("time", "'24:00'", "24:00:00"),
        ("interval", "'100000000 years'", "100000000 years"),
        ("jsonb", "'[true, null]'", "[true, null]"),
    ],
}


def test_a_value_that_python_cannot_hold_costs_neither_the_count_nor_the_cap(any_database):
    for kind, value, text in ODD_VALUES[any_database.kind]:
        any_database.run(
            "DROP TABLE IF EXISTS odd",
            f"CREATE TABLE odd (id INTEGER PRIMARY KEY, v {kind})",
            f"INSERT INTO odd VALUES (1, {value})",
        )
        shown = preview(query := "DELETE FROM odd WHERE id > 0")
        assert shown.rows == 1, shown.summary
        if text:
            row = preview_deletion({"table": "odd", "record_id": 1})
            assert shown.sample == row.sample == ({"id": 1, "v": text},)
            assert query_data.func("SELECT * FROM odd").endswith("(1 row)")
        else:
            assert "cannot be shown" in shown.warnings[0]
        any_database.run("UPDATE odd SET id = 2")
        with pytest.raises(ToolException, match=OTHER_ROWS):
            run(query, shown)
        run(query, preview(query))


@on_postgres
def test_text_that_postgres_cannot_send_costs_only_the_sample(postgres, any_database):
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE legacy ENCODING 'SQL_ASCII' TEMPLATE template0")
    os.environ["SIGNOFF_DATABASE_URL"] = url = f"{postgres.url.rpartition('/')[0]}/legacy"
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE odd AS SELECT E'\\xff' AS v")
    shown = preview("DELETE FROM odd")
    assert (shown.rows, shown.sample) == (1, ())


@on_postgres
def test_a_setting_that_changes_what_a_name_means_is_refused(any_database):
    for setting in (
        "SET search_path TO billing",
        "set local schema 'billing'",
        "SET ROLE pg_monitor",
        "SET TIME ZONE 9",
        "RESET ALL",
        "SELECT set_config('search_path', 'billing', true)",
    ):
        query = f"{setting}; DELETE FROM logs"
        with pytest.raises(ToolException, match="Leave out.*schema.table"):
            preview(query)
        with pytest.raises(ToolException, match="Leave out"):
            execute(query, ())


def test_another_table_of_the_same_name_rolls_it_back(any_database):
    any_database.run(
        "CREATE TABLE carts AS SELECT id FROM logs", "CREATE TABLE twin AS SELECT id FROM logs"
    )
    swaps = [
        "ALTER TABLE carts RENAME TO spare; ALTER TABLE twin RENAME TO carts",
        "CREATE TEMP TABLE carts AS SELECT * FROM twin",
    ]
    if any_database.kind == "postgresql":
        swaps += [
            "CREATE SCHEMA billing; CREATE TABLE billing.carts AS SELECT * FROM twin;"
            " DO $$ BEGIN SET search_path TO billing; END $$"
        ]
    before = any_database.dump()
    for query in (f"{swap}; DELETE FROM carts" for swap in swaps):
        with pytest.raises(ToolException, match=OTHER_ROWS):
            run(query, preview(query))
    assert any_database.dump() == before


def test_a_table_that_has_gone_meanwhile_may_be_dropped_if_it_exists(any_database):
    shown = preview(query := "DROP TABLE IF EXISTS logs")
    any_database.run("DROP TABLE logs")
    assert run(query, shown) == "DROP done: 0 rows."


@on_sqlite
def test_a_view_with_a_trigger_is_held_to_its_count(any_database):
    any_database.run(
        "CREATE VIEW notes AS SELECT message, level FROM logs",
        "CREATE TRIGGER instead INSTEAD OF DELETE ON notes"
        " BEGIN DELETE FROM logs WHERE level = old.level; END",
    )
    shown = preview(query := "DELETE FROM notes WHERE level = 'INFO'")
    any_database.run("UPDATE logs SET level = 'INFO'")
    with pytest.raises(ToolException, match="touched 16 rows, and the reviewer was shown 5"):
        run(query, shown)
    assert run(query, preview(query)) == "DELETE done: 16 rows."


@on_postgres
def test_a_view_has_the_warnings_and_names_of_the_tables_behind_it(any_database):
    any_database.run(
        "CREATE TABLE orders (customer INTEGER REFERENCES customers ON DELETE CASCADE)",
        "CREATE VIEW clients AS SELECT * FROM customers",
        "CREATE VIEW best AS SELECT * FROM clients WHERE tier = 'gold'",
    )
    shown = preview("DELETE FROM best WHERE id = 1")
    assert shown.warnings == (
        "Through the view, it may change: clients, customers.",
        "Foreign keys may carry the change into: orders.",
    )
    assert preview_variables(shown)["tables"] == ["best", "clients", "customers", "orders"]


@on_postgres
def test_row_security_is_pointed_out_to_whom_it_binds(any_database):
    any_database.run(
        "ALTER TABLE logs ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY only_look ON logs FOR SELECT USING (true)",
        "GRANT USAGE ON SCHEMA public TO pg_monitor",
        "GRANT ALL ON logs TO pg_monitor",
    )
    assert preview(query := "DELETE FROM logs WHERE id = 1").warnings == ()
    os.environ["PGOPTIONS"] = "-c role=pg_monitor"
    assert "other rows than those shown: only_look." in preview(query).warnings[0]


@on_postgres
def test_a_select_that_may_write_says_so_and_runs_once_approved(any_database):
    any_database.run("CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM logs'")
    shown = preview(query := "SELECT wipe()")
    assert shown.summary == "No preview: it calls wipe, which may change anything."
    for caps in ((), [0]):  # there was no preview, or it said that it only reads
        with pytest.raises(ToolException, match="can change things"):
            execute(query, caps)
    run(query, shown)
    assert any_database.ids("logs") == []


@on_postgres
def test_asking_for_a_size_only_reads(any_database):
    shown = preview(query := "SELECT pg_total_relation_size('logs') > 0, pg_indexes_size('logs')")
    assert shown.summary.startswith("It only reads")
    assert "[true, " in run(query, shown) == query_data.func(query)


@on_postgres
def test_the_tools_need_no_event_loop_that_can_watch_a_socket(any_database):
    class LikeWindows(asyncio.SelectorEventLoop):
        add_reader = add_writer = asyncio.AbstractEventLoop.add_reader

    with asyncio.Runner(loop_factory=LikeWindows) as runner:
        with pytest.raises(NotImplementedError):
            runner.run(psycopg.AsyncConnection.connect(any_database.url))
        assert "[16]" in runner.run(query_data.ainvoke({"sql": "SELECT count(*) FROM logs"}))
        assert "16 rows" in runner.run(backup_table.ainvoke({"table_name": "logs"}))


def test_a_commit_that_gets_no_reply_is_not_called_a_rollback(postgres_url):
    os.environ["SIGNOFF_DATABASE_URL"] = postgres_url
    world.Database(postgres_url).reset().run(
        "CREATE OR REPLACE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS"
        " 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END'",
        "CREATE CONSTRAINT TRIGGER at_commit AFTER DELETE ON logs INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION hang_up()",
    )
    with pytest.raises(ToolException, match="^The connection broke.*may or may not"):
        execute("DELETE FROM logs WHERE id = 1", ())
