"""Find every table that a statement changes, and how. Rules match on this: none may be missed."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import sqlalchemy as sa
from sqlglot import exp

from graphs.tools import database, tables
from graphs.tools.statements import Statement
from signoff.reviews.preview import KIND_AND_TABLES, Preview
from signoff.translatable import stored

CONFLICTS = stored("Rows that conflict may be skipped, or change existing ones.")

_ON_CONFLICT = re.compile(r"\bCONFLICT(?:\s|/\*.*?\*/|--[^\n]*\n)+(REPLACE|IGNORE)\b", re.I | re.S)


@dataclass(frozen=True)
class Write:
    kind: str
    table: str
    resolves_conflicts: bool = False
    """Whether it says `OR …`, which on SQLite overrides the table's own `ON CONFLICT`."""


@dataclass(frozen=True)
class KnockOn:
    """The indirect writes that the database adds to a statement's own. No row count has them."""

    writes: tuple[Write, ...] = ()
    warnings: tuple[str, ...] = ()
    complete: bool = False

    def added_to(self, preview: Preview) -> Preview:
        return replace(
            preview,
            warnings=tuple(dict.fromkeys(preview.warnings + self.warnings)),
            indirect_kinds=tuple({write.kind: None for write in self.writes}),
            indirect_tables=tuple({write.table: None for write in self.writes}),
            incomplete=preview.incomplete if self.complete else KIND_AND_TABLES,
        )


@dataclass(frozen=True)
class _Catalogue:
    """One dialect's catalogue queries about the table `:name`."""

    sort: str
    """For each object of that name: "table" or "view", or NULL if it may have hidden effects."""
    hooks: str
    """The sort and name of each trigger, rule and row security policy."""
    children: str
    """Each table with a foreign key to it, and that key's action on delete and on update.

    Last comes whether an update can count as a delete, by moving the row to another partition.
    """
    relatives: str
    """The tables that share rows with it."""
    sources: str
    """The tables and views to which a view may pass a change by itself."""
    definition: str


_NAMED = "(SELECT oid FROM pg_class WHERE lower(relname) = lower(:name))"
_NOTHING = "SELECT :name WHERE false"
_ACTION = "CASE {} WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET' WHEN 'd' THEN 'SET' ELSE '' END"
_SQLITE = _Catalogue(
    sort="SELECT CASE WHEN type = 'view' OR rootpage > 0 THEN type END FROM sqlite_master"
    " WHERE type IN ('table', 'view') AND lower(name) = lower(:name)",
    hooks="SELECT type, name FROM sqlite_master"
    " WHERE type = 'trigger' AND lower(tbl_name) = lower(:name)",
    children="SELECT t.name, k.on_delete, k.on_update, false"
    " FROM sqlite_master t, pragma_foreign_key_list(t.name) k"
    " WHERE t.type = 'table' AND lower(k.\"table\") = lower(:name)",
    relatives=_NOTHING,
    sources=_NOTHING,
    definition="SELECT sql FROM sqlite_master WHERE type = 'table' AND lower(name) = lower(:name)",
)
_POSTGRES = _Catalogue(
    # A default, a check or a view may call a function that writes.
    sort="SELECT CASE WHEN relkind IN ('r', 'p', 'v') AND NOT EXISTS ("
    " SELECT FROM pg_depend d JOIN pg_proc p ON p.oid = d.refobjid"
    " JOIN pg_language l ON l.oid = p.prolang"
    " WHERE d.refclassid = 'pg_proc'::regclass AND p.provolatile = 'v' AND l.lanname <> 'c'"
    " AND d.objid IN (SELECT oid FROM pg_attrdef WHERE adrelid = c.oid"
    " UNION SELECT oid FROM pg_constraint WHERE conrelid = c.oid"
    " UNION SELECT oid FROM pg_rewrite WHERE ev_class = c.oid)"
    ") THEN CASE relkind WHEN 'v' THEN 'view' ELSE 'table' END END"
    f" FROM pg_class c WHERE oid IN {_NAMED}",
    hooks="SELECT sort, name FROM ("
    " SELECT 'trigger', tgname, tgrelid FROM pg_trigger WHERE NOT tgisinternal"
    " UNION ALL SELECT 'rule', rulename, ev_class FROM pg_rewrite WHERE ev_type <> '1'"
    " UNION ALL SELECT 'policy', polname, polrelid FROM pg_policy"
    " WHERE row_security_active(polrelid)"
    f") hooks (sort, name, owner) WHERE owner IN {_NAMED}",
    children=f"SELECT c.relname, {_ACTION.format('confdeltype')}, {_ACTION.format('confupdtype')},"
    " parent.relispartition"
    " AND (conparentid = 0 OR current_setting('server_version_num')::int < 150000)"
    " FROM pg_constraint JOIN pg_class c ON c.oid = conrelid"
    f" JOIN pg_class parent ON parent.oid = confrelid WHERE confrelid IN {_NAMED}",
    relatives="SELECT relname FROM pg_inherits"
    " JOIN pg_class c ON c.oid IN (inhrelid, inhparent)"
    f" WHERE inhrelid IN {_NAMED} OR inhparent IN {_NAMED}",
    sources="SELECT relname FROM pg_class"
    f" WHERE oid IN ({tables.POSTGRES_SOURCES.format(views=_NAMED)})",
    definition=_NOTHING,
)
_HOLDS_ANOTHER = """
    WITH RECURSIVE above (id) AS (
        SELECT inhparent FROM pg_inherits WHERE inhrelid = ANY(CAST(:ids AS oid[]))
        UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = id
    ) SELECT count(*) FROM above WHERE id = ANY(CAST(:ids AS oid[]))"""
_WARNINGS: dict[str, Callable[[str], str]] = {
    "source": lambda names: stored("Through the view, it may change: {names}.", names=names),
    "trigger": lambda names: stored("Triggers may change more: {names}.", names=names),
    "rule": lambda names: stored(
        "Rules may change more, or something else instead: {names}.", names=names
    ),
    "policy": lambda names: stored(
        "Row security may let it change other rows than those shown: {names}.", names=names
    ),
    "opaque": lambda names: stored(
        "What else is set off by a change to these cannot be told: {names}.", names=names
    ),
    "child": lambda names: stored("Foreign keys may carry the change into: {names}.", names=names),
}


def writes(statement: Statement) -> list[Write]:
    """List the writes that the statement's text names, at any depth."""
    nodes = statement.tree.walk() if statement.tree else ()
    return list(dict.fromkeys(write for node in nodes for write in _writes(node)))


def _writes(node: exp.Expr) -> Iterator[Write]:
    alternative = str(node.args.get("alternative") or "").upper()
    kinds, targets = [node.key.upper()], []
    match node:
        case exp.Insert() | exp.Update() | exp.Delete() if not isinstance(node.parent, exp.When):
            targets = list(node.this.find_all(exp.Table))[:1] if node.this else []
            upsert = node.args.get("conflict")
            kinds += ["UPDATE"] * bool(upsert and upsert.expressions)
            kinds += ["DELETE"] * (alternative == "REPLACE")
        case exp.Merge():
            targets = list(node.this.find_all(exp.Table))[:1]
            actions = (when.args["then"] for when in node.args["whens"].expressions)
            named = ((a.name if isinstance(a, exp.Var) else a.key).upper() for a in actions)
            kinds += [kind for kind in named if kind in ("INSERT", "UPDATE", "DELETE")]
        case exp.Create() | exp.Into() if node.this:
            kinds, targets = ["CREATE"], list(node.this.find_all(exp.Table))[:1]
        case exp.TruncateTable():
            kinds, targets = ["TRUNCATE"], list(node.find_all(exp.Table))
        case exp.Alter() | exp.Drop() if not node.parent:
            targets = list(node.find_all(exp.Table))
    return (Write(kind, table.name, bool(alternative)) for table in targets for kind in kinds)


def names_all_its_writes(connection: sa.Connection, statement: Statement) -> bool:
    """Whether the statement's text names every table that it writes to.

    True only for forms that are known to. Any other, such as `DO` or `EXPLAIN`, may do anything.
    """
    match statement.tree:
        case exp.Insert() | exp.Update() | exp.Delete() | exp.Merge() | exp.Query():
            known = True
        case exp.Create(kind="TABLE" | "INDEX"):
            known = True
        case exp.TruncateTable() | exp.Drop(kind="TABLE") | exp.Alter(kind="TABLE"):
            known = all(token.text.upper() != "CASCADE" for token in statement.tokens)
        case _:
            known = False
    return known and not functions(connection, statement)


def functions(connection: sa.Connection, statement: Statement) -> list[str]:
    """List the functions in the statement that may write to a table."""
    found = database.opaque_functions(connection, statement.text)
    return sorted({name for name, _ in found} - {"nextval"})


def reads(connection: sa.Connection, statement: Statement) -> tuple[tuple[str, ...], bool]:
    """The tables that a query reads, and whether those are all. Views and functions hide some."""
    assert statement.tree
    own = {cte.alias for cte in statement.tree.find_all(exp.CTE)}
    named = {table.name: None for table in statement.tree.find_all(exp.Table) if table.name}
    sorts = {name: _query_column(connection, _catalogue(connection).sort, name) for name in named}
    names = tuple(name for name in named if sorts[name] or name not in own)
    plain = all(set(sorts[name]) == {"table"} for name in names)
    return names, plain and not database.opaque_functions(connection, statement.text)


def overlap(connection: sa.Connection, found: list[tables.Table]) -> bool:
    """Whether one of these tables holds the rows of another, as a partitioned table does."""
    ids = [table.id for table in found]
    return len(ids) > 1 and (
        len(set(ids)) < len(ids) or bool(connection.scalar(sa.text(_HOLDS_ANOTHER), {"ids": ids}))
    )


def knock_on(connection: sa.Connection, own: Iterable[Write]) -> KnockOn:
    """Find the indirect writes, through views, foreign keys, partitions and `ON CONFLICT`."""
    catalogue, found = _catalogue(connection), list(own)
    first, complete, conflicts = len(found), True, False
    met = {sort: set[str]() for sort in _WARNINGS}
    for write in found:  # the loop appends to `found`
        if write.kind == "CREATE":
            continue
        sorts = _query_column(connection, catalogue.sort, write.table)
        complete &= bool(sorts)
        met["opaque"].update([write.table] * (not all(sorts)))
        for sort, name in connection.execute(sa.text(catalogue.hooks), {"name": write.table}):
            met[sort].add(name)
        carried = list(_cascaded_writes(connection, write))
        met["child"].update(each.table for each in carried)
        sharing = _query_column(connection, catalogue.relatives, write.table)
        if set(sorts) != {"table"}:
            sources = _query_column(connection, catalogue.sources, write.table)
            complete &= bool(sources)
            met["source"].update(sources)
            sharing += sources
        more = carried + [Write(write.kind, name) for name in sharing]
        if write.kind in ("INSERT", "UPDATE") and not write.resolves_conflicts:
            definition = "".join(_query_column(connection, catalogue.definition, write.table))
            clauses = {word.upper() for word in _ON_CONFLICT.findall(definition)}
            conflicts |= bool(clauses)
            more += [Write("DELETE", write.table)] * ("REPLACE" in clauses)
        found += [each for each in dict.fromkeys(more) if each not in found]
    warnings = [_WARNINGS[sort](", ".join(sorted(met[sort]))) for sort in met if met[sort]]
    warnings += [CONFLICTS] * conflicts
    hooked = met["trigger"] or met["rule"] or met["policy"] or met["opaque"]
    return KnockOn(tuple(found[first:]), tuple(warnings), complete and not hooked)


def _cascaded_writes(connection: sa.Connection, write: Write) -> Iterator[Write]:
    """Yield the writes that foreign keys cascade from this one."""
    deletes = write.kind in ("DELETE", "DROP")  # SQLite empties a table before it drops it
    if deletes or write.kind == "UPDATE":
        keys = connection.execute(sa.text(_catalogue(connection).children), {"name": write.table})
        for child, on_delete, on_update, may_move in keys:
            if (deletes or may_move) and on_delete.startswith(("CASCADE", "SET")):
                yield Write("DELETE" if on_delete == "CASCADE" else "UPDATE", child)
            if not deletes and on_update.startswith(("CASCADE", "SET")):
                yield Write("UPDATE", child)


def _catalogue(connection: sa.Connection) -> _Catalogue:
    return _SQLITE if connection.dialect.name == "sqlite" else _POSTGRES


def _query_column(connection: sa.Connection, sql: str, table: str) -> list[str]:
    return list(connection.scalars(sa.text(sql), {"name": table}))
