"""Preview what SQL would do. The statement is never executed, not even to be rolled back."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from langchain.tools import ToolException
from sqlglot import exp

from graphs.tools import database, reach, rows, tables
from graphs.tools.derived import derive, left_to_chance
from graphs.tools.statements import Statement, split
from graphs.tools.survey import SAMPLE, Survey
from signoff.reviews.preview import KIND_AND_TABLES, Preview
from signoff.translatable import stored

CHANCE = stored("Chance picks some of its rows or values, so they may differ from those shown.")
NO_SAMPLE = stored("The rows were counted, but they or their new values cannot be shown.")
ONLY_COUNTED = stored("There was time only to count the rows, so it is held to their number alone.")
READS_ITSELF = stored(
    "The new values cannot be shown: their subquery may see rows that it has already changed."
)
SEVERAL_JOINED = stored("A row joins several others, so which new value it gets is left to chance.")


def preview_sql(args: dict[str, Any]) -> Preview:
    statements = split(args["query"], database.url().get_backend_name())
    parts = [_preview(each) for each in statements]
    counts = tuple(part.rows for part in parts)
    if len(parts) == 1:
        return replace(parts[0], parts=counts)
    lines = [
        stored("{number}. {summary}", number=number, summary=part.summary)
        for number, part in enumerate(parts, 1)
    ]
    # The sample is of what is hardest to undo.
    worst = max(
        parts, key=lambda p: (bool(p.sample), p.kind not in ("INSERT", "UPDATE"), p.rows or 0)
    )
    lines += [
        stored("The sample is from statement {number}.", number=parts.index(worst) + 1)
    ] * bool(worst.sample)
    several = stored("Several statements. Each is counted on the data as it is now.")
    # Each was looked up in the schema as it is now, which an earlier one may change.
    reshaped = any(each.word in ("ALTER", "DROP") for each in statements[:-1])
    return replace(
        worst,
        summary="\n".join(lines),
        rows=None if None in counts else sum(filter(None, counts)),
        parts=counts,
        fingerprints=tuple("".join(part.fingerprints) for part in parts),
        kind=", ".join(_merged(part.kind.split(", ") for part in parts)),
        tables=_merged(part.tables for part in parts),
        warnings=(several, *_merged(part.warnings for part in parts)),
        indirect_kinds=_merged(part.indirect_kinds for part in parts),
        indirect_tables=_merged(part.indirect_tables for part in parts),
        incomplete=KIND_AND_TABLES if reshaped else _merged(part.incomplete for part in parts),
    )


def _merged(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple({each: None for group in groups for each in group})


def _preview(statement: Statement) -> Preview:
    if statement.kind == "SELECT":
        return _preview_query(statement)
    writes = reach.writes(statement)
    own = [] if isinstance(statement.tree, exp.Query) else [statement.kind]
    kind = ", ".join(_merged([own, (write.kind for write in writes)]))
    names = tuple({write.table: None for write in writes})
    warnings, knock_on = tuple(_warnings(statement)), reach.KnockOn()
    try:
        with database.transaction() as connection:
            knock_on = reach.knock_on(connection, writes)
            named = writes and reach.names_all_its_writes(connection, statement)
            if writes and (functions := ", ".join(reach.functions(connection, statement))):
                warnings += (stored("Functions may change more: {names}.", names=functions),)
            preview = _preview_rows(connection, statement, kind, names)
    except ToolException as error:
        named, preview = False, Preview.unavailable(str(error), kind=kind, tables=names)
    incomplete = () if named else KIND_AND_TABLES
    return knock_on.added_to(
        replace(preview, warnings=warnings + preview.warnings, incomplete=incomplete)
    )


def _preview_query(statement: Statement) -> Preview:
    try:
        with database.transaction() as connection:
            names, complete = reach.reads(connection, statement)
            if functions := ", ".join(
                sorted(database.volatile_functions(connection, statement.text))
            ):
                why = stored("it calls {names}, which may change anything.", names=functions)
                return Preview.unavailable(why, kind="SELECT", tables=names)
    except ToolException:
        names, complete = (), False
    summary = stored("It only reads, and will run on a read-only connection.")
    return Preview(summary, 0, "SELECT", names, incomplete=() if complete else ("tables",))


def _preview_rows(
    connection: sa.Connection, statement: Statement, kind: str, names: tuple[str, ...]
) -> Preview:
    listed = _literal_rows(statement)
    try:
        queries = [] if listed else derive(statement)
    except ToolException as error:
        return Preview.unavailable(str(error), kind=kind, tables=names)
    surveys = [Survey(connection, each) for each in queries]
    if reach.overlap(connection, [each.table for each in surveys if each.table]):
        return Preview.unavailable(stored("its tables share rows."), kind=kind, tables=names)
    views = any(each.derived.by_chance and each.table and each.table.is_view for each in surveys)
    if views and statement.dialect == "sqlite":  # which reports no count to hold it to
        return Preview.unavailable(stored("chance picks the view's rows."), kind=kind, tables=names)
    labels = _inserted_columns(connection, statement)
    found = [_preview_survey(each, labels) for each in surveys] or [
        _preview_new_rows(listed, labels)
    ]
    by_chance = bool(queries) and left_to_chance(statement)
    first = next((each for each in found if each.sample), found[0])
    unsure = len(first.after) > 1 and _may_read_own_changes(connection, statement, surveys[0])
    return rows.counted(
        kind,
        names,
        sum(each.rows or 0 for each in found),
        warnings=_merged(each.warnings for each in found)
        + (CHANCE,) * by_chance
        + (READS_ITSELF,) * unsure,
        sample=first.sample,
        after=() if unsure else first.after,
        fingerprints=("\n".join(line for each in found for line in each.fingerprints),),
    )


def _may_read_own_changes(connection: sa.Connection, statement: Statement, survey: Survey) -> bool:
    """Whether an UPDATE's new values may depend on rows that it has already changed.

    SQLite works out an UPDATE's new values row by row, in the table as it is by then.
    """
    if statement.dialect != "sqlite" or not statement.tree or not survey.table:
        return False
    values = statement.tree.expressions
    if any(each.args.get("field") for value in values for each in value.find_all(exp.In)):
        return True  # as in `x IN some_table`
    for each in (table for value in values for table in value.find_all(exp.Table)):
        # What is not found is a WITH query or a function, which may read anything, as a view may.
        found = tables.find(connection, each)
        if not found or survey.table.is_view or found[0].is_view or found[0].id == survey.table.id:
            return True
    return False


def _warnings(statement: Statement) -> Iterator[str]:
    tree = statement.tree
    # What could not be parsed, such as DO or EXPLAIN ANALYZE, is searched as plain words.
    words = set(statement.text.upper().replace(";", " ").split()) if tree is None else set()
    changes = tree.find_all(exp.Update, exp.Delete) if tree else ()
    unbounded = any(not (each.args.get("where") or each.args.get("limit")) for each in changes)
    if unbounded or (words & {"UPDATE", "DELETE"} and "WHERE" not in words):
        yield stored("No WHERE: it applies to every row.")
    if "DROP" in words or (tree and tree.find(exp.Drop)):
        yield stored("DROP removes the object and all that it holds.")
    if "TRUNCATE" in words or isinstance(tree, exp.TruncateTable):
        yield stored("TRUNCATE removes every row.")
    drops = words or (tree and tree.find(exp.Drop, exp.TruncateTable))
    if drops and "CASCADE" in statement.text.upper():
        yield stored("CASCADE reaches other objects too, which are not counted.")
    if tree and (tree.find(exp.OnConflict) or tree.args.get("alternative")):
        yield reach.CONFLICTS


def _literal_rows(statement: Statement) -> list[list[str]]:
    """Return the rows of `INSERT … VALUES`, read from its text. Empty for any other statement."""
    match statement.tree:
        case exp.Insert(expression=exp.Values() as values) as insert if (
            not statement.writes_within and str(insert.args.get("alternative")).upper() != "REPLACE"
        ):
            return [
                [
                    each.name if each.is_string else each.sql(statement.dialect)
                    for each in row.expressions
                ]
                for row in values.expressions
            ]
    return []


def _inserted_columns(connection: sa.Connection, statement: Statement) -> list[str]:
    """The columns that an INSERT fills, where it or the schema tells them."""
    if not isinstance(statement.tree, exp.Insert):
        return []
    target = statement.tree.this
    if isinstance(target, exp.Schema):
        return [each.name for each in target.expressions]
    return target.alias_column_names or [
        column.name for table in tables.find(connection, target) for column in table.columns
    ]


def _preview_new_rows(added: Sequence[Any], labels: list[str]) -> Preview:
    """Preview new rows under their columns' names, or under numbers where those do not fit."""
    sample: tuple[dict[str, Any], ...] = ()
    for row in added[:SAMPLE]:
        numbers = [str(number + 1) for number in range(len(row))]
        sample += rows.as_dicts(labels if len(labels) == len(row) else numbers, [row])
    return Preview("", len(added), sample=sample)


def _preview_survey(survey: Survey, labels: list[str]) -> Preview:
    connection, derived = survey.connection, survey.derived
    values = tables.as_stored(connection, survey.table, derived.values) if survey.table else {}
    try:
        with connection.begin_nested():
            found = survey.take(values)
            joined = values and derived.others and survey.joined(values) > found.count
        warnings: tuple[str, ...] = (SEVERAL_JOINED,) * bool(joined)
    except (ToolException, *database.ERRORS) as error:  # still count, to cap the run
        slow = database.timed_out(error)
        with database.transaction() as again:
            found = Survey(again, derived, keyed=not slow).count()
        warnings = (ONLY_COUNTED if slow else NO_SAMPLE,)
    old = len(found.columns) - len(values)
    before = rows.as_dicts(found.columns[:old], [row[:old] for row in found.sample])
    return Preview(
        "",
        found.count,
        sample=before if derived.table else _preview_new_rows(found.sample, labels).sample,
        after=rows.as_dicts(list(values), [row[old:] for row in found.sample]) if values else (),
        warnings=warnings,
        fingerprints=(json.dumps(found.fingerprint, separators=(",", ":")),),
    )
