"""The office agent's database tools."""

import json
from typing import Any

import sqlalchemy as sa
from langchain.tools import ToolException, tool

from graphs.tools import database, tables

MOST_ROWS = 100
LONGEST_VALUE = 1000
LONGEST_RESULT = 50_000


@tool
def delete_record(table: str, record_id: str | int) -> str:
    """Delete the one row of `table` whose primary key is `record_id`."""
    with database.transaction(writable=True) as connection:
        target, is_the_row = tables.row(connection, table, record_id)
        deleted = connection.execute(sa.delete(target).where(is_the_row)).rowcount
        if deleted != 1:
            found = f"{deleted} rows" if deleted else "no row"
            raise ToolException(
                f"{target.name} has {found} with the key {record_id}. Nothing was deleted."
            )
        connection.commit()
    return f"Deleted the row {record_id} from {target.name}."


@tool
def query_data(sql: str) -> str:
    """Run one SELECT and return its first 100 rows. It cannot change anything."""
    with database.transaction() as connection:
        columns, rows = database.select(connection, sql, MOST_ROWS + 1)
    lines, size = [json.dumps(columns, ensure_ascii=False)], 0
    for row in rows[:MOST_ROWS]:
        line = json.dumps([cell(value) for value in row], ensure_ascii=False)
        if (size := size + len(line)) > LONGEST_RESULT:
            break
        lines.append(line)
    shown = len(lines) - 1
    more = "; there are more, so narrow the query" if len(rows) > shown else ""
    return "\n".join([*lines, f"({shown} row{'s' * (shown != 1)}{more})"])


def cell(value: Any) -> Any:
    """A database value as JSON can carry it, cut where it is long."""
    if value is None or isinstance(value, int) or (isinstance(value, float) and abs(value) < 1e308):
        return value
    text = f"<{len(value)} bytes>" if isinstance(value, bytes) else str(value)
    over = len(text) - LONGEST_VALUE
    return f"{text[:LONGEST_VALUE]}… ({over} more characters)" if over > 0 else text
