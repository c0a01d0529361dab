"""What each release stored opens whole. `scripts/keep-release` adds one; none is ever changed."""

import contextlib
import gzip
import json
import shutil
import sqlite3

import pytest

from signoff import Approve, Stale
from tests.support import stack
from tests.support.team import Team
from tests.support.world import parse_mail

RELEASES = sorted((stack.ROOT / "tests/releases").iterdir())


def restore(release, folder):
    shutil.copy(release / "signoff.toml", folder)
    (folder / ".signoff").mkdir()
    with contextlib.closing(sqlite3.connect(folder / ".signoff/state.db")) as database:
        database.executescript(gzip.decompress((release / "state.sql.gz").read_bytes()).decode())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_its_reviews_votes_and_trail_open_and_can_be_decided(release, tmp_path):
    restore(release, tmp_path)
    ids = json.loads((release / "reviews.json").read_text())

    with stack.up(tmp_path, "--no-console") as running:
        team = Team(tmp_path, running.url)
        with team.blocking("admin") as desk:
            with pytest.raises(Stale, match="admin approved"):
                desk.review(ids.pop("decided"))
            assert {review.graph: review.id for review in desk.waiting()} == ids
            story = [(e.by, e.kind, e.actions[0].reason) for e in team.trail()]
            results = {graph: desk.decide(ids[graph], Approve()).messages[0].text for graph in ids}

    assert story == [
        ("dba", "vote", ""),
        ("admin", "decision", ""),
        ("dba", "vote", ""),
        ("admin", "decision", "先备份"),
    ]
    assert [parse_mail(mail.read_bytes())["To"] for mail in running.outbox] == ["lisi@example.com"]
    assert (results["weather"], "SERPER_API_KEY" in results["research_approve"]) == (
        "Beijing",
        True,
    )


def test_a_newer_release_s_data_is_refused(tmp_path):
    restore(RELEASES[0], tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / ".signoff/state.db")) as database, database:
        database.execute("UPDATE signoff_registry SET format = 999")

    refused = stack.cli("up", "--no-console", "--port", str(stack.free_port()), cwd=tmp_path)

    assert (refused.returncode, "A newer Signoff" in refused.stderr) == (1, True)


def test_a_damaged_database_is_named_and_left_as_it_is(tmp_path):
    (tmp_path / ".signoff").mkdir()
    (file := tmp_path / ".signoff/state.db").write_bytes(b"no database" * 500)

    refused = stack.cli("up", "--no-console", "--port", str(stack.free_port()), cwd=tmp_path)

    assert "state.db cannot be used, and may need to be restored" in refused.stderr
    assert file.read_bytes() == b"no database" * 500
