"""The demo model's rules for the DBA."""

import re

from graphs.demo.rules import DELETE, TABLES, Reply, propose, report
from graphs.tools import database
from graphs.turn import Turn

_BACKUP = r"备份|back(ed|ing)? ?(\w+ ){0,2}up"


def reply(turn: Turn) -> Reply | None:
    table = next((name for words, name, _ in TABLES if turn.has(words)), None)
    sql = _statement(turn, table) if table else None
    backup = ("backup_table", {"table_name": table})
    if not turn.results:
        if table and turn.has(_BACKUP):
            return propose(turn, backup)
        return propose(turn, ("execute_sql", {"query": sql})) if sql else None
    last = turn.results[-1]
    backed_up = [r for r in turn.results if r.call and r.call.name == "backup_table"]
    if last.status == "rejected" and re.search(_BACKUP, last.text, re.IGNORECASE) and not backed_up:
        return propose(turn, backup)
    if sql and last in backed_up and last.status == "ok":
        return propose(turn, ("execute_sql", {"query": sql}))
    return report(turn, [*backed_up, last] if last not in backed_up else [last])


def _statement(turn: Turn, table: str) -> str | None:
    if not turn.has(DELETE):
        return f"SELECT count(*) FROM {table}" if turn.has("多少|how many") else None
    if table == "logs" and (days := turn.has(r"(\d+) ?(天|day)")):
        sqlite = database.url().drivername == "sqlite"
        cutoff = "datetime('now', '-{} days')" if sqlite else "now() - interval '{} days'"
        return f"DELETE FROM logs WHERE created_at < {cutoff.format(days[1])}"
    return f"DELETE FROM {table}" if turn.has(r"所有|全部|\ball\b") else None
