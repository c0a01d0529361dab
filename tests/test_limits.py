"""Each limit that needs no server, at its edge and just past it, under a cap on memory and time."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path

import pytest
from langchain.tools import ToolException

from graphs.tools import mail, rows, statements, tables
from graphs.tools.records import query_data
from reviewer_ui import safe_html
from signoff import Action, Invalid, Review, config
from signoff.channels.notices import escape_untrusted
from signoff.config.parsing import read_config_text
from signoff.reviews import limits
from signoff.rules import conditions
from signoff.rules.queue_entries import searched_text
from tests.support import stack, world

USER = f'[users.a]\nroles = ["reviewer"]\ntoken_sha256 = "{"0" * 64}"\n'


def rules(text):
    Path("signoff.toml").write_text(text)
    config.parse(read_config_text(Path("signoff.toml")), Path("signoff.toml"))


def send(**given):
    call = mail.send_email.coroutine(**{"to": "a@example.com", "subject": "", "body": ""} | given)
    asyncio.run(call)


def whole(kept):
    """For a limit that cuts, and does not refuse."""
    if not kept:
        raise Invalid("cut")


def described(count):
    os.environ["SIGNOFF_DATABASE_URL"] = url = f"sqlite:///{count}.db"
    world.Database(url).run(*(f"CREATE TABLE t{n:03} (a)" for n in range(count)))
    whole(f"t{count - 1:03}" in tables.describe())


def fetched(size):
    os.environ["SIGNOFF_DATABASE_URL"] = "sqlite:///200.db"
    query_data.func(f"SELECT length(zeroblob({size}) || '')")


def searched(size):
    action = Action("act", {"n": "y".rjust(size, "x")}, ("approve",))
    whole("xy" in searched_text(Review("1", "2", "g", datetime.now(UTC), "actions", (action,))))


# What is limited: the most that is taken, and how to try a size.
LIMITS = {
    "a decision's size": (10_000_000, lambda n: limits.check("x" * n, "It")),
    "in Chinese": (3_333_333, lambda n: limits.check("字" * n, "It")),
    "its depth": (100, lambda n: limits.check(reduce(lambda v, _: [v], range(n), 1), "It")),
    "an integer's bits": (64, lambda n: limits.check(2**n - 1, "It")),
    "signoff.toml": (2_000_000, lambda n: rules("#" * n)),
    "rules": (500, lambda n: rules(USER + '[[rule]]\nwhen = "args.n > 1"\n' * n)),
    "approvals": (20, lambda n: rules(f"{USER}[[rule]]\napprovals = {n}")),
    "a name": (200, lambda n: rules(USER.replace("users.a", f"users.{'x' * n}"))),
    "a condition's depth": (32, lambda n: conditions.compiled("[" * n + "]" * n + " == []")),
    "its steps": (
        9_999,
        lambda n: conditions.holds("args.a.all(x, x)", {"args": {"a": [True] * n}}),
    ),
    "recipients": (100, lambda n: send(to=",".join(["a@example.com"] * n))),
    "a header": (10_000, lambda n: send(subject="x" * n)),
    "SQL": (100_000, lambda n: statements.split("SELECT 1".ljust(n), "sqlite")),
    "statements": (100, lambda n: statements.split("SELECT 1;" * n, "sqlite")),
    "rows": (100, lambda n: whole(f"({n} rows)" in rows.as_text(["a"], [[1]] * n))),
    "a result": (49, lambda n: whole("are more" not in rows.as_text(["a"], [["x" * 1000]] * n))),
    "searched text": (2000, searched),
    "a cell": (1000, lambda n: whole(rows.cell("x" * n) == "x" * n)),
    "tables": (200, described),
    "a value in SQLite": (2_000_000, fetched),
    "a value in the console": (100_000, lambda n: whole(not safe_html.cut_notice("x" * n))),
    "arguments in a notice": (120, lambda n: whole(escape_untrusted("x" * n, 120) == "x" * n)),
}


def taken(attempt, size):
    try:
        attempt(size)
    except (Invalid, ToolException):
        return False
    return True


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.heavy
def test_each_holds_at_its_edge_and_not_past_it():
    capped = ["sh", "-c", 'ulimit -d 1000000 && ulimit -t 60 && exec "$@"', "-", sys.executable]
    done = subprocess.run([*capped, "-m", __name__], cwd=stack.ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {name: [True, False, False] for name in LIMITS}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["LANGSMITH_LANGGRAPH_API_VARIANT"] = "local_dev"
        sizes = {name: (most, most + 1, most * 3) for name, (most, _) in LIMITS.items()}
        print(
            json.dumps({name: [taken(LIMITS[name][1], n) for n in sizes[name]] for name in sizes})
        )
