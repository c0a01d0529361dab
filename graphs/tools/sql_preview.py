"""What SQL would do. The statement itself is never executed, not even to be rolled back."""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from langchain.tools import ToolException
from sqlglot import exp

from graphs.tools import database, rows, tables
from graphs.tools.statements import Statement, split
from graphs.tools.survey import Survey
from signoff.middleware import Preview


def preview_sql(args: dict[str, Any]) -> Preview:
    statements = split(args["query"], database.url().get_backend_name())
    kind = ", ".join({statement.kind: None for statement in statements})
    names = tuple({table.name: None for statement in statements for table in statement.targets})
    warnings = _warnings(statements)
    if kind == "SELECT":
        return Preview(
            "It only reads, and will run on a read-only connection.", 0, kind, names, warnings
        )
    try:
        with database.transaction() as connection:
            for statement in statements:
                for table in statement.targets if statement.kind != "SELECT" else ():
                    warnings += tables.knock_on(connection, table.name, statement.kind)
            parts = [
                _part(connection, each, query) for each in statements for query in each.touched()
            ]
    except ToolException as error:
        return Preview.unavailable(str(error), kind=kind, tables=names, warnings=warnings)
    total = sum(part.rows or 0 for part in parts)
    first = next((part for part in parts if part.sample), parts[0])
    preview = rows.counted(kind, names, total, sample=first.sample, after=first.after)
    return replace(preview, warnings=tuple(dict.fromkeys(warnings)))


def _warnings(statements: list[Statement]) -> tuple[str, ...]:
    found = ["Several statements. Each is counted on the data as it is now."] * (
        len(statements) > 1
    )
    for statement in statements:
        changes = statement.tree.find_all(exp.Update, exp.Delete) if statement.tree else ()
        if any(not change.args.get("where") for change in changes):
            found.append("No WHERE: it applies to every row.")
        if statement.word == "DROP" or (statement.tree and statement.tree.find(exp.Drop)):
            found.append("DROP removes the object and all that it holds.")
        if statement.word == "TRUNCATE":
            found.append("TRUNCATE removes every row.")
        if statement.word in ("DROP", "TRUNCATE") and "CASCADE" in statement.text.upper():
            found.append("CASCADE reaches other objects too, which are not counted.")
        if statement.tree and (
            statement.tree.find(exp.OnConflict) or statement.tree.args.get("alternative")
        ):
            found.append("Rows that conflict may be skipped, or change existing ones.")
    return tuple(dict.fromkeys(found))


def _part(connection: sa.Connection, statement: Statement, query: exp.Select) -> Preview:
    changed = list(statement.assignments())
    shown = statement.before_and_after() if changed else query
    total, columns, found = Survey(connection, statement, query, shown).take()
    if isinstance(statement.tree, exp.Insert):
        columns = [name.name for name in statement.tree.this.expressions] or columns
    if found and len(columns) != len(found[0]):
        raise ToolException("the values do not match the columns.")
    old = len(columns) - len(changed)
    spelled = {column.lower(): column for column in columns[:old]}
    changed = [
        name if name in columns[:old] else spelled.get(name.lower(), name) for name in changed
    ]
    before = rows.as_dicts(columns[:old], [row[:old] for row in found])
    after = rows.as_dicts(changed, [row[old:] for row in found]) if changed else ()
    return Preview("", total, sample=before, after=after)
