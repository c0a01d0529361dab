"""Generated statements, on real databases: a preview is true, or says that it does not know.

What a statement really does is learnt by running it on a connection of the test's own, and rolling
it back. Each row has a `tag` that no statement changes, by which it is followed.
"""

import contextlib
import random
import sqlite3
from collections import Counter

import psycopg
from langchain.tools import ToolException

from graphs.tools.reach import CONFLICTS
from graphs.tools.sql import execute
from graphs.tools.sql_preview import CHANCE, preview_sql
from signoff.rules.conditions import preview_variables

COLUMNS = "id INTEGER, n INTEGER, word TEXT, mark INTEGER, ref INTEGER, tag TEXT"
KEYED = f"{COLUMNS}, PRIMARY KEY (id)"
REFERS = f"{KEYED}, FOREIGN KEY (ref) REFERENCES"
NOTE = "INSERT INTO audit (tag) VALUES ('audit ' || old.tag)"
BOTH = {
    "plain": f"({KEYED})",
    "texts": f"({COLUMNS}, PRIMARY KEY (tag))",
    "pairs": f"({COLUMNS}, PRIMARY KEY (tag, id))",
    "loose": f"({COLUMNS})",
    "parents": f"({KEYED})",
    "kids": f"({REFERS} parents ON DELETE CASCADE ON UPDATE CASCADE)",
    "toys": f"({REFERS} kids ON DELETE SET NULL ON UPDATE SET NULL)",
    "tree": f"({REFERS} tree ON DELETE CASCADE ON UPDATE CASCADE)",
    "watched": f"({KEYED})",
    "audit": f"({COLUMNS})",
}
TABLES = {
    "sqlite": BOTH
    | {"bare": f"({KEYED}) WITHOUT ROWID", "replacing": f"({KEYED} ON CONFLICT REPLACE)"},
    "postgresql": BOTH
    | {
        "low": "PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (5)",
        "high": "PARTITION OF parted DEFAULT",
        "pinned": f"({REFERS} low ON DELETE CASCADE ON UPDATE CASCADE)",
        "base": f"({KEYED})",
        "heir": "() INHERITS (base)",
        "ruled": f"({KEYED})",
        "trapped": f"({KEYED}, CHECK (id < 100 OR wipe() > 0))",
    },
}
VIEWS = [
    "CREATE VIEW some_parents AS SELECT * FROM parents WHERE id <> 2",
    "CREATE VIEW outer_parents AS SELECT * FROM some_parents",
    "CREATE VIEW all_watched AS SELECT * FROM watched",
]
BEFORE = {
    "sqlite": [],
    "postgresql": [
        f"CREATE TABLE parted ({KEYED}) PARTITION BY RANGE (id)",
        "CREATE FUNCTION wipe() RETURNS int LANGUAGE plpgsql"
        " AS 'BEGIN DELETE FROM audit; RETURN 1; END'",
    ],
}
AFTER = {
    "sqlite": [
        f"CREATE TRIGGER noted AFTER DELETE ON watched BEGIN {NOTE}; END",
        *(
            f"CREATE TRIGGER {view}_{kind} INSTEAD OF {kind} ON {view} BEGIN {body}; END"
            for view, table in [
                ("some_parents", "parents"),
                ("outer_parents", "some_parents"),
                ("all_watched", "watched"),
            ]
            for kind, body in {
                "DELETE": f"DELETE FROM {table} WHERE tag = old.tag",
                "UPDATE": f"UPDATE {table} SET id = new.id, mark = new.mark WHERE tag = old.tag",
                "INSERT": f"INSERT INTO {table} (id, tag) VALUES (new.id, new.tag)",
            }.items()
        ),
    ],
    "postgresql": [
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN {NOTE}; RETURN NULL; END $$",
        "CREATE TRIGGER noted AFTER DELETE ON watched FOR EACH ROW EXECUTE FUNCTION note()",
        "CREATE TRIGGER spared BEFORE DELETE ON high FOR EACH ROW WHEN (old.n = 9)"
        " EXECUTE FUNCTION note()",
        f"CREATE RULE kept AS ON DELETE TO ruled DO INSTEAD {NOTE}",
    ],
}
# Where the rows are kept, for each name that is more than a table.
BEHIND = {
    "some_parents": {"parents"},
    "outer_parents": {"parents"},
    "all_watched": {"watched"},
    "parted": {"low", "high"},
    "base": {"base", "heir"},
}
KEYLESS = {"loose", "audit", "heir"}
# Here the database itself changes more or fewer of the target's own rows.
MEDDLED = {"tree", "ruled", "high", "parted"}

FORMS = [
    *["DELETE FROM {t} WHERE {c}", "UPDATE {t} SET mark = mark + id + 1 WHERE {c}"] * 3,
    "DELETE FROM {t}",
    "DELETE FROM {t} AS x WHERE x.id > 2 AND ({c}) RETURNING id",
    "UPDATE {t} SET id = id + 200 WHERE {c}",
    "UPDATE {t} AS x SET mark = (SELECT sum(mark) + 1 FROM {t} o WHERE o.id <= x.id) WHERE {c}",
    "WITH h AS (SELECT tag FROM {t} WHERE {c}) DELETE FROM {t} WHERE tag IN (SELECT tag FROM h)",
    "DELETE FROM {t} WHERE tag IN (SELECT tag FROM {t} ORDER BY n, tag LIMIT 2)",
    "DELETE FROM {t} WHERE tag IN (SELECT tag FROM {t} ORDER BY random() LIMIT 2)",
    "UPDATE {t} SET mark = k FROM (SELECT id AS k FROM contacts) o WHERE k <= id AND ({c})",
    "INSERT INTO {t} SELECT id + 100, n, word, 1, NULL, 'new ' || tag FROM plain WHERE {c}",
    "INSERT INTO {t} (id, tag) VALUES (1, 'new'), (101, 'newer')",
    "INSERT INTO {t} (id, tag) VALUES (1, 'new') ON CONFLICT (id) DO UPDATE SET mark = 7",
    "SELECT * FROM {t} WHERE {c}",
    "DROP TABLE {t}",
]
OWN_FORMS = {
    "sqlite": [
        "REPLACE INTO {t} (id, tag) VALUES (1, 'new')",
        "UPDATE OR IGNORE {t} SET id = 1, mark = 1 WHERE {c}",
    ],
    "postgresql": [
        "TRUNCATE {t}",
        "TRUNCATE {t}, heir",
        "TRUNCATE {t} CASCADE",
        "DELETE FROM ONLY {t} WHERE {c}",
        "DELETE FROM public.{t} USING (SELECT id AS k FROM contacts) o WHERE k <= id AND ({c})",
        "WITH gone AS (DELETE FROM {t} WHERE {c} RETURNING id) SELECT * FROM gone",
        "MERGE INTO {t} x USING contacts c ON x.id = c.id WHEN MATCHED THEN DELETE",
        "UPDATE {t} SET mark = wipe() WHERE {c}",
        "SELECT wipe() FROM {t}",
    ],
}
ATOMS = [
    *(f"{a} {sign} {{}}" for a in ("id", "n", "n % 3", "n / 2") for sign in ("<", "<>", ">=")),
    "n BETWEEN 1 AND {}",
    "n NOT IN ({}, NULL)",
    "n IS NULL",
    "word LIKE 'a%'",
    "word = 'it''s; ok'",
    "CAST(n AS numeric) / 2 > 1.2",
    "n IS DISTINCT FROM {} -- a comment\n",
    "word || 'x' = '日志x'",
    "n > (SELECT avg(n) FROM plain)",
    "EXISTS (SELECT 1 FROM (SELECT id AS j FROM contacts) c WHERE j = n)",
    "CASE WHEN n > {} THEN 1 ELSE 0 END = 1",
]
WORDS = ["NULL", "'a'", "'Ab'", "'日志'", "'it''s; ok'"]
ERRORS = (sqlite3.Error, psycopg.Error)
UNTOLD = ("Triggers may", "Rules may", "Functions may", "What else", "CASCADE")


def condition(dice, depth=2):
    if depth == 0 or dice.random() < 0.5:
        return dice.choice(ATOMS).format(dice.randint(0, 9))
    shape = dice.choice(["NOT ({})", "{} AND {}", "{} OR {}", "{} OR {}"])
    return shape.format(condition(dice, depth - 1), condition(dice, depth - 1))


class Lab:
    def __init__(self, database, connection):
        self.kind, self.run = database.kind, connection.execute
        self.tables = TABLES[self.kind]
        made = [f"CREATE TABLE {name} {shape}" for name, shape in self.tables.items()]
        for sql in (*BEFORE[self.kind], *made, *VIEWS, *AFTER[self.kind]):
            self.run(sql)
        self.targets = [name for name in self.tables | BEHIND if name in self.names()]
        self.only = "ONLY" * (self.kind != "sqlite")

    def names(self):
        sql = "SELECT name FROM sqlite_master"
        sql = sql if self.kind == "sqlite" else "SELECT relname FROM pg_class WHERE oid >= 16384"
        return {name for (name,) in self.run(sql)}

    def fill(self, dice):
        self.run("BEGIN")
        if self.kind != "sqlite":
            self.run("SET LOCAL session_replication_role = replica")  # no trigger, rule or key
        for name in reversed(self.tables):
            self.run(f"DELETE FROM {name}")
        self.run("DELETE FROM audit")
        for name in self.tables:
            ids = {"low": range(1, 5), "high": range(5, 9), "heir": range(9, 13)}
            rows = (
                f"({i}, {dice.choice([*range(10), 'NULL'])}, {dice.choice(WORDS)}, 0,"
                f" {dice.randint(1, min(i, 4))}, '{name} {i}')"
                for i in ids.get(name, range(1, 9))
            )
            self.run(f"INSERT INTO {name} VALUES {', '.join(rows)}")
        self.run("COMMIT")

    def rows(self):
        """Each row's table and values, by its tag."""
        there = self.names() & self.tables.keys()
        sql = " UNION ALL ".join(f"SELECT '{name}', * FROM {self.only} {name}" for name in there)
        return {row[-1]: row for row in self.run(sql)}

    def outcome(self, query):
        """The rows that it would leave, or None if it would fail."""
        self.run("BEGIN")
        try:
            self.run(query).close()
            return self.rows()
        except ERRORS:
            return None
        finally:
            self.run("ROLLBACK")


def changes(before, after):
    """A kind, a table and a tag for each."""
    return {
        ("INSERT" if tag not in before else "UPDATE" if tag in after else "DELETE", row[0], tag)
        for side in (before, after)
        for tag, row in side.items()
        if before.get(tag) != after.get(tag)
    }


def own(changed, target, query):
    homes = BEHIND.get(target, {target}) | ({"heir"} if ", heir" in query else set())
    return {tag for _, table, tag in changed if table in homes}


def check_claims(shown, target, query, before, after):
    changed, facts = changes(before, after), preview_variables(shown)
    if "tables" in facts:
        assert {table for _, table, _ in changed} <= set(facts["tables"])
    if "kind" in facts:
        told = facts["kind"].replace("TRUNCATE", "DELETE").replace("DROP", "DELETE")
        assert {kind for kind, _, _ in changed} <= set(told.split(", "))
    if shown.rows is None:
        assert shown.summary.startswith("No preview")
        return
    mine = own(changed, target, query)
    if not any(warning.startswith(UNTOLD) for warning in shown.warnings):
        for table in {table for _, table, tag in changed if tag not in mine}:
            assert table in " ".join(shown.warnings)
    if CONFLICTS in shown.warnings or (target == "audit" and "wipe" in query):
        return
    if shown.rows != len(mine):
        assert target in MEDDLED
        assert any(w.startswith(UNTOLD) or target in w for w in shown.warnings)
    elif CHANCE not in shown.warnings and target not in MEDDLED:
        assert bool(shown.sample) == bool(mine) or "cannot be shown" in shown.short
        assert {row["tag"] for row in shown.sample} <= mine
        if "left to chance" not in shown.short:
            for row, new in zip(shown.sample, shown.after, strict=False):
                _, key, _, _, mark, *_ = after[row["tag"]]
                assert new.items() <= {"id": key, "mark": mark}.items()


def check_one(lab, dice, target, query):
    """Returns what became of it."""
    lab.fill(dice)
    before = lab.rows()
    shown = preview_sql({"query": query})
    assert lab.rows() == before
    if (expected := lab.outcome(query)) is None:
        return "invalid"
    check_claims(shown, target, query, before, expected)
    if query.startswith("DROP"):  # the next statement needs the table
        return "previewed"

    drifts, certain = dice.random() < 0.5, "random()" not in query
    if drifts:  # two rows trade their values, so that as many may match as before
        home = dice.choice(sorted(BEHIND.get(target, {target})))
        one, other = dice.sample(sorted(tag for tag in before if before[tag][0] == home), 2)
        for tag, source in ((one, other), (other, one)):
            value = "NULL" if before[source][2] is None else before[source][2]
            lab.run(f"UPDATE {home} SET n = {value} WHERE tag = '{tag}'")
    start = lab.rows()
    try:
        execute(query, shown.parts, shown.fingerprints)
    except ToolException as error:
        assert drifts, error  # noqa: PT017
        assert lab.rows() == start
        return "rolled back"
    if not drifts and certain:
        assert lab.rows() == expected
    if shown.rows is not None and target not in MEDDLED and CONFLICTS not in shown.warnings:
        done = own(changes(start, lab.rows()), target, query)
        assert len(done) <= shown.rows or "wipe" in query
        if certain and target not in KEYLESS and not query.startswith("INSERT"):
            assert done <= own(changes(before, expected), target, query)
    return "unknown" if shown.rows is None else "ran"


def test_what_a_preview_claims_is_what_then_happens(any_database, long):
    if any_database.kind == "sqlite":
        connection = sqlite3.connect(any_database.engine.url.database, isolation_level=None)
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")
    else:
        connection = psycopg.connect(any_database.url, autocommit=True, prepare_threshold=None)
    ends = Counter()
    with contextlib.closing(connection):
        lab = Lab(any_database, connection)
        for seed in range(1000 if long else 70):
            dice = random.Random(seed)
            target = lab.targets[seed % len(lab.targets)]
            query = dice.choice(FORMS + OWN_FORMS[lab.kind]).format(t=target, c=condition(dice))
            try:
                ends[check_one(lab, dice, target, query)] += 1
            except AssertionError as error:
                error.add_note(f"Seed {seed}: {query}")
                raise
    # Saying that nothing is known would be true as well.
    assert ends["ran"] > ends.total() / 2
    assert ends["rolled back"]
